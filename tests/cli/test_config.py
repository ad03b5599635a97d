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
    ("[foobar]", ':1: unknown section "foobar"; the sections are description, device, modules, restart'),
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
