import os
import shutil

import pytest
from conftest import FIRMWARE_TEXT

STATE = "run/rdma-stack/descriptions"


def reasons(host, *arguments, **options):
    return {d["name"]: d["reason"] for d in host.json("describe", *arguments, **options)["devices"]}


def written(host, *arguments, **options):
    return [d["name"] for d in host.json("describe", *arguments, **options)["devices"] if d["changed"]]


@pytest.fixture
def named(host):
    host.directory = host.add_device("mlx5_0")
    host.run("describe")
    return host


def test_only_descriptions_and_our_state_change(host):
    directories = [host.add_device(name) for name in ("mlx5_10", "mlx5_2")]
    expected = host.snapshot()
    expected[directories[0] + "/node_desc"] = b"node07 mlx5_10"
    expected[directories[1] + "/node_desc"] = b"node07 mlx5_2"
    assert host.run("describe").stdout == (f'mlx5_2: "{FIRMWARE_TEXT}" -> "node07 mlx5_2"\n'
                                           f'mlx5_10: "{FIRMWARE_TEXT}" -> "node07 mlx5_10"\n')
    after = host.snapshot()
    assert {path: text for path, text in after.items() if not path.startswith("run/rdma-stack/")} == expected
    assert host.json("describe")["changed"] is False
    assert host.snapshot() == after


def test_a_dry_run_changes_nothing(host):
    host.set_hostname("localhost")
    host.add_device("mlx5_0")
    before = host.snapshot()
    assert '-> "node08 mlx5_0"' in host.run("apply", "--dry-run", "--lease-name", "node08").stdout
    assert host.snapshot() == before


def test_no_hardware_is_no_error_but_no_match_is(host):
    assert host.json("apply")["changed"] is False
    host.add_device("mlx5_0")
    assert "mlx5_0" in host.run("apply", "mlx4_0", code=1).stderr
    assert host.run("apply", "--hook", "udev", "mlx4_0").stderr == ""


@pytest.mark.parametrize("selector", ["mlx5_1", "mlx*1", "0000:3b:00.1", "3b:00.1", "0xAABBCCDD00112233"])
def test_selectors_leave_the_other_devices(host, selector):
    host.add_device("mlx5_0")
    host.add_device("mlx5_1", pci="0000:3b:00.1", guid="aabb:ccdd:0011:2233")
    assert written(host, selector) == ["mlx5_1"]


@pytest.mark.parametrize("name", ["", "(none)", "localhost", "LOCALHOST", "localhost.localdomain", "localhost6",
                                  "fedora", "ubuntu", "Ubuntu.example.com", "tmp-12"])
def test_a_placeholder_is_never_published(host, name):
    host.write("usr/lib/os-release", 'NAME=Fedora\nDEFAULT_HOSTNAME="fedora"\n')
    host.configure("[description]\nplaceholders = ubuntu tmp-*")
    host.add_device("mlx5_0")
    host.set_hostname(name)
    assert reasons(host, "--lease-name", "localhost") == {"mlx5_0": "waiting"}
    assert host.text("mlx5_0") == FIRMWARE_TEXT + "\n"


def test_the_order_of_the_sources_of_the_name(named):
    named.run("apply", "--lease-name", "leased")
    assert named.text("mlx5_0") == "node07 mlx5_0"
    named.set_hostname("localhost")
    named.add_device("mlx5_1")
    named.run("apply")
    assert named.text("mlx5_1") == "node07 mlx5_1"
    named.run("apply", "--lease-name", "leased.example.com.")
    named.run("apply")
    assert named.text("mlx5_0") == "leased mlx5_0"
    named.configure("[description]\nhostname = chosen")
    named.set_hostname("node08")
    named.run("apply")
    assert named.text("mlx5_0") == "chosen mlx5_0"


def test_a_lease_is_remembered_for_an_adapter_that_comes_later(host):
    host.set_hostname("localhost")
    host.run("apply", "--lease-name", "node07")
    host.add_device("mlx5_0")
    host.run("apply", "mlx5_0")
    assert host.text("mlx5_0") == "node07 mlx5_0"


@pytest.mark.parametrize("name", ['a"b', "$(reboot)", "a\nb", "-rf", "x" * 300, "x" * 64, "a..b", "a b", "\033[2J", ".",
                                  "10.1.2.3"], ids=range(11))
def test_a_bad_lease_name_is_refused(host, name):
    host.set_hostname("localhost")
    host.add_device("mlx5_0")
    message = host.run("apply", "--quiet", "--lease-name", name, code=2).stderr
    assert "refused the lease's host name" in message and message[:-1].isprintable()
    assert host.run("apply", "--hook", "test", "--lease-name", name).stdout == ""
    assert host.text("mlx5_0") == FIRMWARE_TEXT + "\n"


def test_an_odd_kernel_name_stays_one_printable_word(named):
    named.set_hostname('a "b"\033\u00e9')
    named.run("describe")
    assert named.text("mlx5_0") == "a__b____ mlx5_0"


def test_every_code_and_device_sections(host):
    host.set_hostname("node07.example.com")
    host.configure("[description]\nformat = %H %p %g 100%%\n[device mlx5_[12]]\nformat = %h first\nmanage = no\n"
                   "[device mlx5_1]\nformat = %h %d last\nmanage = yes\n[device roce]\nformat = %h %p")
    host.add_device("mlx5_0", pci="0000:3b:00.0", guid="0002:c903:0000:0001")
    host.add_device("mlx5_1")
    host.add_device("mlx5_2")
    host.add_device("rxe0", pci=False, link_layer="Ethernet")
    assert reasons(host, "--force")["mlx5_2"] == "unmanaged"
    assert [host.text(name) for name in ("mlx5_0", "mlx5_1", "mlx5_2", "rxe0")] == [
        "node07.example.com 0000:3b:00.0 0x0002c90300000001 100%", "node07 mlx5_1 last", FIRMWARE_TEXT + "\n",
        "node07 rxe0"]


def test_numbers_follow_text_order_and_cover_all_devices_but_force_does_not(host):
    host.configure("[description]\nformat = %h HCA-%n")
    host.add_device("mlx5_2")
    host.add_device("mlx5_3")
    host.run("apply")
    host.set_text("mlx5_3", "by hand")
    host.add_device("mlx5_10")
    host.run("describe", "--force", "mlx5_10")
    assert [host.text(name) for name in ("mlx5_10", "mlx5_2", "mlx5_3")] == [
        "node07 HCA-1", "node07 HCA-2", "by hand\n"]


def test_a_long_host_loses_its_middle_with_a_warning(named):
    named.set_hostname("a" * 59 + "0042")
    assert "was shortened" in named.run("describe").stderr
    assert named.text("mlx5_0") == "a" * 27 + "~" + "a" * 24 + "0042 mlx5_0"


def test_equal_text_is_written_once(host):
    host.add_device("mlx5_0", "node07 mlx5_0")
    assert [written(host), written(host), written(host, "--force")] == [["mlx5_0"], [], ["mlx5_0"]]


@pytest.mark.parametrize("text", ["by hand", "node07 storage", "other HCA-1", "node07 HCA-1 spare", FIRMWARE_TEXT])
def test_an_override_is_kept_until_force(named, text):
    named.set_text("mlx5_0", text)
    named.set_hostname("node08")
    assert reasons(named) == {"mlx5_0": "override"}
    assert named.text("mlx5_0") == text + "\n"
    named.run("describe", "--force")
    assert named.text("mlx5_0") == "node08 mlx5_0"


@pytest.mark.parametrize("text, reason", [("node07 storage", "override"), ("rack3 NODE07.example.com", "override"),
                                          ("node070 storage", "ours"), ("node07 HCA-1", "ours"),
                                          ("old mlx5_0", "ours")])
def test_text_at_first_sight(host, text, reason):
    host.set_hostname("localhost")
    host.add_device("mlx5_0", text)
    host.run("describe")
    for name in ("node07", "node08"):
        host.set_hostname(name)
        assert reasons(host) == {"mlx5_0": reason}


def test_a_write_before_the_host_has_a_name_is_an_override_too(host):
    host.set_hostname("localhost")
    host.add_device("mlx5_0")
    host.run("describe")
    host.set_text("mlx5_0", "by hand")
    assert reasons(host, "--lease-name", "node07") == {"mlx5_0": "override"}


def test_the_marks_of_boot_scripts_are_repaired(named):
    named.set_hostname("node08")
    named.run("describe")
    for mark in ["", " HCA-1", "localhost HCA-1", "localhost.localdomain mlx5_0", "@ HCA-2", "node07 HCA-12",
                 "node07 mlx5_0", "node08.example.com HCA-1", "node08 mlx5_0\n"]:
        named.set_text("mlx5_0", mark)
        named.run("describe")
        assert named.text("mlx5_0") == "node08 mlx5_0", mark


def test_a_record_follows_a_rename_but_not_a_reload(named):
    def rename(old, new):
        os.rename(named.root / f"sys/class/infiniband/{old}", named.root / f"sys/class/infiniband/{new}")

    rename("mlx5_0", "ibp1s0")
    named.run("describe")
    assert named.text("ibp1s0") == "node07 ibp1s0"
    named.set_text("ibp1s0", "by hand")
    rename("ibp1s0", "fabric0")
    assert reasons(named) == {"fabric0": "override"}
    (named.root / "sys/class/infiniband/fabric0").unlink()
    shutil.rmtree(named.root / named.directory)
    named.add_device("fabric0")
    assert reasons(named) == {"fabric0": "ours"}


def test_a_bad_configuration_renames_nothing_but_names_new_devices(named):
    named.configure("[description]\nformat = %h new\nplacehodlers = x")
    named.set_hostname("node08")
    named.add_device("mlx5_1")
    result = named.json("apply", code=2)
    assert "ib_ipoib" in result["modules"]
    assert [named.text("mlx5_0"), named.text("mlx5_1")] == ["node07 mlx5_0", "node08 new"]
    named.set_text("mlx5_0", "localhost HCA-1")
    named.run("describe", "--force", code=2)
    assert named.text("mlx5_0") == "node07 mlx5_0"


def test_one_bad_device_never_stops_the_others(host):
    for name in ("a_unreadable", "b_vanished", "c_looping", "d_good"):
        description = host.root / host.add_device(name) / "node_desc"
        if name != "d_good":
            description.unlink()
    (host.root / "sys/class/infiniband/a_unreadable/node_desc").mkdir()
    (host.root / "sys/class/infiniband/c_looping/node_desc").symlink_to("node_desc")
    (host.root / "sys/class/infiniband/b_dangling").symlink_to("nowhere")
    errors = host.run("describe", code=1).stderr.splitlines()
    assert [line.split(": ")[1] for line in errors] == ["a_unreadable", "c_looping"]
    assert host.text("d_good") == "node07 d_good"


def test_no_link_leads_out_of_the_root(host, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "node_desc").write_text("untouched")
    host.add_device("mlx5_0")
    (host.root / "sys/class/infiniband/absolute").symlink_to(outside)
    (host.root / "sys/class/infiniband/relative").symlink_to("../../../../outside")
    (host.root / "run").symlink_to(outside)
    assert written(host) == ["mlx5_0"]
    assert {file.name: file.read_text() for file in outside.iterdir()} == {"node_desc": "untouched"}


@pytest.mark.parametrize("damage", ["", "\0\0\0", "rdma-stack descriptions 1\ndevice\tx\n"])
def test_damaged_state_means_first_sight(named, damage):
    named.write(STATE, damage)
    assert [written(named), written(named)] == [["mlx5_0"], []]


@pytest.mark.parametrize("intent, reason", [("node07 first", "ours"), ("", "override")])
def test_the_intent_on_record_keeps_our_text_ours_after_a_kill(named, intent, reason):
    named.write(STATE, (named.root / STATE).read_text().replace("mlx5_0\t\n", f"mlx5_0\t{intent}\n"))
    named.set_text("mlx5_0", "node07 first")
    named.configure("[description]\nformat = %h second")
    assert reasons(named) == {"mlx5_0": reason}


def test_the_state_stays_small(named):
    for number in range(40):
        named.set_hostname(f"node{number % 2}")
        named.run("describe")
    assert (named.root / STATE).stat().st_size < 1200


def test_our_text_is_no_override_where_firmware_keeps_it_for_a_new_device(host):
    host.add_device("mlx5_0")
    host.run("describe")
    (host.root / "sys/class/infiniband/mlx5_0").unlink()
    for number in range(40):
        host.set_hostname(f"node{number % 2 + 6:02}")
        host.run("describe")
    host.add_device("mlx5_bond_0", "node07 mlx5_0")
    host.add_device("mlx5_2", "node07 storage")
    host.run("describe")
    assert (host.text("mlx5_bond_0"), host.text("mlx5_2")) == ("node07 mlx5_bond_0", "node07 storage\n")


@pytest.mark.parametrize("selectors", [[], ["0000:3b:00.0"]])
def test_a_hook_leaves_a_device_that_udev_may_still_rename(host, selectors):
    host.add_device("mlx5_0", pci="0000:3b:00.0")
    host.write("run/udev/queue", "")
    host.run("apply", "--hook", "udev", *selectors)
    assert host.text("mlx5_0") == FIRMWARE_TEXT + "\n"
    host.write("run/udev/data/+infiniband:mlx5_0", "E:RDMA_STACK_RENAMED=1\nG:systemd\n")
    host.run("apply", "--hook", "udev", *selectors)
    assert host.text("mlx5_0") == FIRMWARE_TEXT + "\n"
    host.write("run/udev/data/+infiniband:mlx5_0", "G:systemd\n")
    host.run("apply", "--hook", "udev", *selectors)
    assert host.text("mlx5_0") == "node07 mlx5_0"


@pytest.mark.parametrize("typo", ["[device mlx5_0]\nmanaged = no", "[devcie mlx5_0]\nmanage = no"])
def test_a_typo_does_not_hand_an_unmanaged_device_to_us(host, typo):
    host.add_device("mlx5_0", "lustre oss 4")
    host.configure("[device mlx5_0]\nmanage = no")
    host.run("describe")
    host.configure(typo)
    assert reasons(host, code=2) == {"mlx5_0": "unmanaged"}
    assert host.text("mlx5_0") == "lustre oss 4\n"
    host.configure("")
    assert written(host) == ["mlx5_0"]


@pytest.mark.parametrize("size, rest", [(63, ""), (62, " "), (59, " mlx"), (59, " HCA-")])
def test_text_that_another_tool_cut_short_is_no_override(host, size, rest):
    host.set_hostname("a" * size)
    host.add_device("mlx5_0", "a" * size + rest)
    assert written(host) == ["mlx5_0"]


def test_a_missing_card_shifts_no_rail_in_a_description(host):
    host.add_device("mlx5_0", pci="0000:86:00.0")
    host.configure("[group compute]\nports = 0000:3b:00.0 0000:86:00.0\nformat = %h rail%i")
    host.run("describe")
    assert host.text("mlx5_0") == "node07 rail1"
