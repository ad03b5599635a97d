import os
import re
import shutil

import pytest
from conftest import SOURCE

CLEAN = """[description]
format = %h port %d
placeholders = ubuntu node-new

[device 0000:3b:00.0]
manage = no

[modules]
extra = ib_srp ib_iser
"""


def values(host, code=0):
    return {(s["section"].lower(), s["key"]): s["value"] for s in host.json("config", code=code)["settings"]}


@pytest.mark.parametrize("saved", [
    "\ufeff" + CLEAN,
    CLEAN.replace("\n", "\r\n"),
    CLEAN.replace("\n", "\r"),
    CLEAN.rstrip(),
    CLEAN.replace("format", "FORMAT").replace("[description]", "[Description]").replace("= no", "= No"),
    CLEAN.replace("\n", " \n\t  "),
    CLEAN.replace("%h port %d", '"%h port %d"').replace("ib_srp ib_iser", "'ib_srp ib_iser' # storage"),
    CLEAN.replace(" = ", "=").replace("[modules]", "[ modules ] ; comment").replace("%d", "%d #default"),
    CLEAN.replace(" = ", ": ").replace("ib_srp ", "ib-srp, "),
    CLEAN.replace(" = ", "\u00a0=\u00a0"),
    CLEAN.replace("ib_srp ", "ib_srp" + " " * 5000),
    "# " + "long " * 1000 + "\n" + CLEAN,
], ids=range(12))
def test_a_file_as_people_save_it_reads_like_a_clean_one(host, saved):
    host.configure(CLEAN)
    clean = values(host)
    assert clean["modules", "extra"] == ["ib_srp", "ib_iser"]
    assert clean["description", "format"] == "%h port %d"
    host.configure(saved)
    assert values(host) == clean


@pytest.mark.parametrize("text, error", [
    ("[description]\nfromat = %h", ':2: unknown key "fromat" in [description]; did you mean "format"?'),
    ("[description]\n\nformat = %h %x", ':3: unknown code "%x"'),
    ("[description]\nformat = %h %", ':2: unknown code "%"'),
    ("[description]\nformat =", ":2: the format is empty"),
    ("[description]\nformat = %h caf\u00e9", ":2: the format has"),
    ("[description]\nformat = \"%h %d", ":2: the quotes must enclose"),
    ("[description]\nformat = " + "x" * 64, ":2: the format is longer"),
    ("[description]\nhostname = localhost", ':2: "localhost" is never published'),
    ("[description]\nhostname = a b", ':2: "a b" is no host name'),
    ("[description]\nskip = ib_srp", ':2: unknown key "skip" in [description]; it belongs in [modules]'),
    ("[descripton]\nformat = %d", ':1: unknown section "descripton"; did you mean "description"?'),
    ("[description\nformat = %d", ":1: expected [section]"),
    ("format = %d", ':1: key "format" stands before any section; it belongs in [description]'),
    ("[modules]\nib_srp", ":2: expected key = value"),
    ("[foobar]", ':1: unknown section "foobar"; the sections are description, device, group, soft, modules, restart'),
    ("[modules]\nextra = ../evil", ':2: "../evil" is no module name'),
    ("[modules]\nmanage = maybe", ":2: expected yes, no or auto"),
    ("[device]\nmanage = no", ":1: [device] needs a selector"),
    ("[device active]\nmanage = no", ":1: "),
    (CLEAN.encode("utf-16"), ":1: the file has NUL bytes, as UTF-16 does"),
    ("#" * (1 << 20) + "\n", ": larger than the limit of 1 MiB"),
], ids=range(21))
def test_an_error_gives_file_line_and_cause(host, text, error):
    host.configure(text)
    assert "/etc/rdma/rdma-stack.conf" + error in host.run("config", code=2).stderr
    assert values(host, code=2)["description", "format"] == "%h %d"


def test_keys_under_a_bad_header_do_not_join_the_section_before(host):
    host.configure("[description]\nformat = %h a\n[devcie mlx5_0]\nformat = %h b\n[modules]\nskip = ib_ipoib")
    found = values(host, code=2)
    assert (found["description", "format"], found["modules", "skip"]) == ("%h a", ["ib_ipoib"])


def test_drop_ins_win_in_name_order_and_show_their_origin(host):
    host.configure("[description]\nformat = %h main\nhostname = kept")
    for name in ("9.conf", "10.conf", "z.conf.bak", ".hidden.conf"):
        host.configure(f"\n[description]\nformat = %h {name}", f"rdma-stack.conf.d/{name}")
    found = {s["key"]: (s["value"], s["origin"]) for s in host.json("config")["settings"]}
    assert found["format"] == ("%h 9.conf", f"{host.root}/etc/rdma/rdma-stack.conf.d/9.conf:3")
    assert found["hostname"] == ("kept", f"{host.root}/etc/rdma/rdma-stack.conf:3")
    assert found["skip"] == ([], "default")


@pytest.mark.parametrize("path, target, error", [
    ("etc/rdma/rdma-stack.conf.d", "/site/gone", 'rdma-stack.conf.d: a link to "/site/gone", which does not exist'),
    ("etc/rdma/rdma-stack.conf.d", "rdma-stack.conf.d", "rdma-stack.conf.d: Too many levels of symbolic links"),
    ("etc/rdma/rdma-stack.conf.d", "/proc/sys/kernel/hostname", "rdma-stack.conf.d: Not a directory"),
    ("etc/rdma/rdma-stack.conf.d/a.conf", "/site/gone", 'a.conf: a link to "/site/gone"'),
    ("etc/rdma/rdma-stack.conf.d/a.conf", "/proc", "a.conf: Is a directory"),
    ("etc/rdma/rdma-stack.conf", "/site/gone", 'rdma-stack.conf: a link to "/site/gone"'),
    ("etc/rdma", "/site/gone", 'etc/rdma: a link to "/site/gone"'),
])
def test_a_configuration_that_cannot_be_read_renames_nothing(host, path, target, error):
    host.add_device("mlx5_0")
    host.configure("[description]\nformat = %h site")
    host.run("describe")
    shutil.rmtree(host.root / "etc")
    (host.root / path).parent.mkdir(parents=True)
    (host.root / path).symlink_to(target)
    assert host.run("describe", code=2).stderr.count(error) == 1
    assert host.text("mlx5_0") == "node07 site"


def test_a_link_to_dev_null_masks_a_drop_in(host):
    host.configure("", "rdma-stack.conf.d/a.conf")
    (host.root / "etc/rdma/rdma-stack.conf.d/b.conf").symlink_to("/dev/null")
    assert host.json("config")["errors"] == []


def test_drop_ins_past_the_total_limit_are_refused_unparsed(host):
    host.configure("[description]\nformat = %h main")
    host.configure("[device a]\nbad\n" * 60_000, "rdma-stack.conf.d/0.conf")
    directory = host.root / "etc/rdma/rdma-stack.conf.d"
    for number in range(1, 200):
        os.link(directory / "0.conf", directory / f"{number}.conf")
    assert host.json("config", code=2)["errors"] == [f"{directory}: its files are larger than the total limit of 4 MiB"]
    assert values(host, code=2)["description", "format"] == "%h main"


def test_reading_stops_at_the_limit_of_sections(host):
    host.configure("[device a]\n" * 60_000)
    host.configure("[device a]\n" * 60_000, "rdma-stack.conf.d/a.conf")
    assert "a.conf:40002: past the limit of 100000 [device] sections" in host.run("load", code=2).stderr


def test_a_newline_in_a_file_name_is_escaped(host):
    host.configure("[description]\nformat = %h a\nbad", "rdma-stack.conf.d/a\nb.conf")
    host.configure("#" * (2 << 20), "rdma-stack.conf.d/c\nd.conf")
    (host.root / "etc/rdma/rdma-stack.conf.d/e\nf.conf").mkdir()
    lines = host.run("config", code=2).stderr.splitlines()
    assert [re.search(r".\\x0a.\.conf", line)[0] for line in lines] == [r"a\x0ab.conf", r"c\x0ad.conf", r"e\x0af.conf"]


def test_the_output_reads_back_the_same(host):
    host.configure(CLEAN + '[device mlx5_[01]]\nformat = "%h ; # %d"\n[device roce]\nformat = %h #%n\n'
                   "[restart]\nservices = mnt-a\\x2db.mount")
    before = values(host)
    assert (before["device mlx5_[01]", "format"], before["device roce", "format"]) == ("%h ; # %d", "%h #%n")
    host.configure(host.run("config").stdout)
    assert values(host) == before


def test_the_shipped_file_changes_nothing_and_its_examples_are_valid(host):
    defaults = values(host)
    shipped = (SOURCE / "data/rdma-stack.conf").read_text()
    host.configure(shipped)
    assert values(host) == defaults
    host.configure("\n".join(line if line.startswith("# ") else line.lstrip("#") for line in shipped.splitlines()))
    assert values(host)["device mlx5_9", "manage"] is False
