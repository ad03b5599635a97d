"""Declared names, RoCE settings and soft devices, as far as files can show them. The guest shows the rest."""
import re
import shutil

import pytest
from adapters import add_infiniband, add_link, add_roce, set_device
from locks import locked

TOS = "sys/kernel/config/rdma_cm/mlx5_0/ports/1/default_roce_tos"
MODE = "sys/kernel/config/rdma_cm/mlx5_0/ports/1/default_roce_mode"
CLASS = "sys/class/infiniband/mlx5_0/tc/1/traffic_class"
DECLARED = "[device 0000:3b:00.0]\nroce-mode = v2\nroce-tos = 106\ntraffic-class = 106\n"


@pytest.fixture
def roce(host):
    add_roce(host, "mlx5_0", "eth0", pci="0000:3b:00.0")
    for path, text in {TOS: "0\n", MODE: "IB/RoCE v1\n", CLASS: ""}.items():
        host.write(path, text)
    return host


def read(host, path):
    return (host.root / path).read_text().strip()


def settings(host, *arguments, **options):
    return [(s["device"], s["key"], s["found"], s["wanted"], s["outcome"])
            for s in host.json("apply", *arguments, **options)["settings"]]


def findings(host, code):
    return [(f["id"], f["severity"], f["message"]) for f in host.json("check", code=code)["findings"]
            if f["id"].startswith(("setting-", "hook-", "cannot-check"))]


def test_with_no_key_no_setting_changes(roce):
    roce.run("describe")
    before = roce.snapshot()
    assert settings(roce) == []
    assert roce.snapshot() == before


def test_a_dry_run_prints_the_difference(roce):
    roce.configure(DECLARED)
    before = roce.snapshot()
    assert "would set mlx5_0: roce-tos on port 1: 0 -> 106\n" in roce.run("apply", "--dry-run").stdout
    assert roce.snapshot() == before


def test_apply_sets_what_differs_and_then_nothing(roce):
    roce.configure(DECLARED)
    assert settings(roce) == [("mlx5_0", "roce-mode", "v1", "v2", "set"), ("mlx5_0", "roce-tos", "0", "106", "set"),
                              ("mlx5_0", "traffic-class", None, "106", "set")]
    assert [read(roce, path) for path in (MODE, TOS, CLASS)] == ["RoCE v2", "106", "Global tclass=106"]
    assert settings(roce) == []
    assert roce.json("apply")["changed"] is False


def test_a_change_by_hand_stays_until_apply_and_check_finds_it(roce):
    roce.configure(DECLARED)
    roce.run("apply")
    roce.write(TOS, "4\n")
    for command in (["apply", "--hook", "dhclient"], ["apply", "--hook", "udev"], ["describe"], ["load"]):
        roce.run(*command)
    assert findings(roce, 1) == [("setting-drift", "error", "roce-tos is 4, not 106")]
    roce.run("apply")
    assert findings(roce, 0) == []


@pytest.mark.parametrize("hook, tos", [("dhclient", "0"), ("ifup", "0"), ("udev", "106")])
def test_of_the_hooks_only_udev_gives_a_new_device_its_settings(roce, hook, tos):
    roce.configure(DECLARED)
    roce.run("apply", "--hook", hook)
    # On a busy machine, the event may not have waited for it.
    if hook == "udev":
        roce.run("apply", "--hook", "background")
    assert read(roce, TOS) == tos


def test_other_passes_leave_the_settings_to_a_restart(roce):
    roce.configure(DECLARED)
    with locked(roce, "run/rdma-stack/restart.lock"):
        assert "it will see to the settings" in roce.run("apply").stderr
    assert read(roce, TOS) == "0"


def test_a_bad_value_costs_only_its_own_setting(roce):
    roce.configure("[device 0000:3b:00.0]\nroce-tos = 300\nroce-mode = v2\nformat = %h new")
    roce.set_hostname("node08")
    assert "rdma-stack.conf:2" in roce.run("apply", code=2).stderr
    roce.set_hostname("node09")
    roce.run("apply", code=2)
    assert [read(roce, TOS), read(roce, MODE), roce.text("mlx5_0")] == ["0", "RoCE v2", "node09 new"]


def test_what_a_device_lacks_is_a_warning_and_what_a_copy_lacks_is_unknown(host):
    add_infiniband(host, "mlx5_0", "ib0")
    add_roce(host, "mlx5_1", "eth0")
    host.configure("[device mlx5_0]\nroce-tos = 106\n[device mlx5_1]\ntraffic-class = 106\npfc = 3")
    assert findings(host, 0) == [
        ("setting-unsupported", "warning", "roce-tos cannot be set to 106: it has no RoCE port"),
        ("setting-unsupported", "warning", "traffic-class cannot be set to 106: only NVIDIA's own driver has it"),
        ("cannot-check", "warning", "it is unknown whether pfc on eth0 is 3: a copy of a host does not have it")]
    assert "warning: cannot set mlx5_0: roce-tos -> 106 (it has no RoCE port)" in host.run("apply").stderr


def test_a_dry_run_shows_a_swap_and_the_descriptions_after_it(host):
    add_infiniband(host, "mlx5_0", "ib0", pci="0000:3b:00.0")
    add_infiniband(host, "mlx5_1", "ib1", pci="0000:86:00.0")
    host.configure("[group rails]\nports = 0000:86:00.0 0000:3b:00.0\nname = mlx5_%i")
    result = host.json("apply", "--dry-run")
    assert [(s["found"], s["wanted"]) for s in result["settings"]] == [
        ("mlx5_0", "mlx5_2"), ("mlx5_1", "mlx5_0"), ("mlx5_2", "mlx5_1")]
    assert {d["name"]: d["wanted"] for d in result["devices"]} == {"mlx5_0": "node07 mlx5_1", "mlx5_1": "node07 mlx5_0"}
    assert [message for _, _, message in findings(host, 1)] == [
        "name is mlx5_0, not mlx5_1", "name is mlx5_1, not mlx5_0"]


def with_eight_named(host, selector):
    for number in range(10):
        host.add_device(f"mlx5_{number}", guid=f"0002:c903:0000:000{number}", pci=f"0000:1{number}:00.0")
    host.configure(f"[group rails]\nports = {' '.join(map(selector.format, range(8)))}\nname = mlx5_rail%i")
    return host


@pytest.mark.tools
@pytest.mark.parametrize("selector", ["0000:1{}:00.0", "0x0002c9030000000{}"])
def test_a_device_with_no_declared_name_is_described_without_reading_the_others(host, selector):
    calls = "\n".join(with_eight_named(host, selector).system_calls("describe", "--dry-run", "name=mlx5_9"))
    assert "mlx5_9/node_desc" in calls
    assert not re.search(r"mlx5_8/(device|ports)", calls)


@pytest.mark.tools
def test_a_guid_is_read_once_for_all_the_entries_that_ask(host):
    calls = with_eight_named(host, "0x0002c9030000000{}").system_calls("config")
    for file in ["mlx5_9/ports/1/gids/0", "mlx5_9/node_guid", 'mlx5_9/ports"']:
        assert 0 < sum(file in call for call in calls) < 8, file


def test_a_name_that_two_devices_would_get_goes_to_neither(host):
    for name in ("mlx5_0", "mlx5_1"):
        host.add_device(name, guid="0002:c903:0000:0001")
    host.configure("[device 0x0002c90300000001]\nname = mlx5_rail0")
    result = host.run("apply", "--dry-run", code=2)
    assert "rdma-stack.conf:2: mlx5_0 and mlx5_1 would both be named mlx5_rail0" in result.stderr
    assert "mlx5_rail0" not in result.stdout


def test_a_soft_device_is_due_once_its_interface_is_there(host):
    host.configure("[soft rxe0]\nnetdev = eth0")
    assert settings(host) == [("rxe0", "soft", "absent", "rxe", "unsupported")]
    add_link(host, "eth0")
    assert findings(host, 1) == [("setting-drift", "error", "the rxe device on eth0 is missing")]
    host.add_device("rocex01", pci=False, link_layer="Ethernet")
    set_device(host, "rocex01", parent="eth0")
    assert settings(host) == [("rocex01", "name", "rocex01", "rxe0", "planned")]


def test_no_hook_runs_under_root(roce):
    hook = roce.root / "etc/rdma/rdma-stack.hooks.d/10-site"
    roce.write(hook, f"#!/bin/sh\ntouch {roce.root}/ran\n")
    hook.chmod(0o755)
    assert roce.json("apply")["hooks"] == []
    assert not (roce.root / "ran").exists()


@pytest.mark.parametrize("options", [[], ["--dry-run"]])
def test_a_description_that_is_right_already_is_no_change(roce, options):
    roce.set_text("mlx5_0", "node07 mlx5_0")
    assert "node07" not in roce.run("apply", *options).stdout
    shutil.rmtree(roce.root / "run", ignore_errors=True)
    assert roce.json("apply", *options)["changed"] is False


@pytest.mark.parametrize("declared, name", [
    ("[group rails]\nports = 0000:3b:00.0\nname = mlx5_compute_rail%i", "mlx5_compute_rail0"),
    ("[group rails]\nports = " + " ".join(f"0000:{bus}:00.0" for bus in range(10, 21)) + "\nname = mlx5_long_rail%i",
     "mlx5_long_rail10"),
    ("[device 0000:3b:00.0]\nname = sixteen_letters0", "sixteen_letters0"),
    ("[soft sixteen_letters0]\nnetdev = eth0", "sixteen_letters0"),
    ("[device 0000:3b:00.0]\nname = fifteen_letters", None)])
def test_a_name_that_ucx_would_cut_is_a_warning(roce, declared, name):
    roce.configure(declared)
    found = [f for f in roce.json("check", code=None)["findings"] if f["id"] == "name-too-long"]
    assert [(f["severity"], name in f["message"]) for f in found] == ([("warning", True)] if name else [])
    assert roce.run("config").stderr.count("[name-too-long]") == len(found)
