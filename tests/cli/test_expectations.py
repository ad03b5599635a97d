"""check, wait, status and the metrics hold a host to its groups."""
import re
import subprocess

import pytest
from adapters import make_sample, remove, set_device, set_function, set_port
from conftest import BINARY

RAILS = [f"0000:{bus}:00.0" for bus in "18 40 4f 5e 9a c0 ce dc".split()]
COMPUTE = f"""[group compute]
machine = HGX B200*
ports = {" ".join(RAILS)}
count = 8
rate = 400
firmware = 28.41.* 28.43.*
pcie = 32GT/s x16
limits = link_downed:2 symbol_error:100
"""


@pytest.fixture
def host(host):
    make_sample("hgx", host.root)
    host.configure(COMPUTE)
    return host


def findings(host, *arguments, code=1):
    return host.json("check", *arguments, code=code)["findings"]


def unplug(host, device):
    function = (host.root / f"sys/class/infiniband/{device}/device").resolve()
    for path in [f"sys/class/infiniband/{device}", f"sys/class/net/ib{device[-1]}", function,
                 f"sys/bus/pci/devices/{function.name}", f"sys/bus/pci/drivers/mlx5_core/{function.name}"]:
        remove(host, path)


def port(**files):
    return lambda host, device: set_port(host, device, **files)


def function(**files):
    return lambda host, device: set_function(host, device, **files)


FAULTS = {
    "missing": (unplug, "expected-port", "no port was found; expected at least one"),
    "down": (port(state="1: DOWN", phys_state="2: Polling"), "port-down", "the port is down"),
    "init": (port(state="2: INIT"), "port-init", "the port is in INIT"),
    "no state": (port(state=""), "expected-port", "the state is unknown; expected active"),
    "1X": (port(rate="100 Gb/sec (1X NDR)"), "expected-rate", "the rate is 100 Gb/s (1X); expected 400 Gb/s"),
    "slow": (port(rate="200 Gb/sec (4X HDR)"), "expected-rate", "the rate is 200 Gb/s (4X); expected 400 Gb/s"),
    "no rate": (port(rate=""), "expected-rate", "the rate is unknown; expected 400 Gb/s"),
    "firmware": (lambda host, device: set_device(host, device, fw_ver="28.39.1002"), "expected-firmware",
                 "the firmware is 28.39.1002; expected 28.41.* or 28.43.*"),
    "x8": (function(current_link_width=8), "expected-pcie", "the PCIe link is x8 at 32 GT/s; expected x16 at 32 GT/s"),
    "gen4": (function(current_link_speed="16.0 GT/s PCIe"), "expected-pcie", "is x16 at 16 GT/s; expected x16 at 32"),
    "no link": (function(current_link_speed="Unknown"), "expected-pcie", "the PCIe link is unknown; expected x16"),
    "errors": (port(**{"counters/symbol_error": 65535}), "counter-limit",
               "symbol_error is 65535; expected at most 100"),
    "no counter": (port(**{"counters/link_downed": "N/A (no PMA)"}), "counter-limit", "link_downed is unknown;"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_on_one_rail_and_on_all(host, fault):
    damage, finding_id, values = FAULTS[fault]
    for added, broken in [([3], [3]), ([0, 1, 2, 4, 5, 6, 7], range(8))]:
        for rail in added:
            damage(host, f"mlx5_{rail}")
        found = findings(host)
        assert [(f["id"], f["severity"], f["group"], f["entry"]) for f in found] == [
            (finding_id, "error", "compute", rail) for rail in broken]
        for finding, rail in zip(found, broken):
            assert finding["message"].startswith(f"group compute, entry {rail} ({RAILS[rail]}): ")
            assert values in finding["message"]
    assert max(map(len, host.run("check", "--quiet", code=1).stdout.splitlines())) <= 200


def test_what_meets_the_group_passes_whatever_its_siblings_have(host):
    set_port(host, "mlx5_0", rate="800 Gb/sec (4X XDR)", **{"counters/link_downed": 2})
    set_device(host, "mlx5_1", fw_ver="28.41.1000")
    set_function(host, "mlx5_2", max_link_speed="64.0 GT/s PCIe")
    assert findings(host, code=0) == []
    host.configure("[group some]\nports = mlx5_0 mlx5_1")
    assert [f["id"] for f in findings(host, code=0)] == ["pcie-degraded"]


def test_a_group_of_another_machine_is_not_held(host):
    unplug(host, "mlx5_3")
    host.write("sys/class/dmi/id/product_name", "Storage Server\n")
    host.configure("[group storage]\nmachine = Storage*\nports = infiniband", "rdma-stack.conf.d/storage.conf")
    assert findings(host, code=0) == []
    host.run("wait", "--timeout=0")


def test_count(host):
    host.configure("[group compute]\nports = infiniband\ncount = 8")
    assert findings(host, code=0) == []
    unplug(host, "mlx5_3")
    assert [f["message"] for f in findings(host)] == ["group compute has 7 ports; expected 8"]
    for arguments in [[], ["@compute"]]:
        assert "has 7 of its 8 ports" in host.run("wait", "--timeout=0", *arguments, code=1).stderr
    host.configure("[group compute]\nports = infiniband\ncount = 6")
    assert [f["id"] for f in findings(host)] == ["expected-port"]


def test_selectors_narrow_what_is_held(host):
    unplug(host, "mlx5_3")
    set_port(host, "mlx5_4", rate="200 Gb/sec (4X HDR)")
    assert findings(host, "ib0", "roce", code=0) == []
    assert [f["id"] for f in findings(host, "ib4")] == ["expected-rate"]
    assert [f["id"] for f in findings(host, "@compute")] == ["expected-port", "expected-rate"]


def test_a_group_may_hold_ports_of_another_role(host):
    host.configure("[group nvlink]\nports = role=management\ncount = 4")
    assert findings(host, code=0) == []
    set_port(host, "mlx5_11", state="2: INIT")
    assert [(f["id"], f["device"]) for f in findings(host)] == [("port-init", "mlx5_11")]
    host.run("wait", "--timeout=0", code=1)


def test_wait_needs_every_port_of_every_group(host):
    host.configure("[group front]\nports = roce", "rdma-stack.conf.d/front.conf")
    assert len(host.json("wait")["ports"]) == 10
    set_port(host, "mlx5_9", state="1: DOWN")
    assert "group front, entry 0 (roce): mlx5_9:1 is down" in host.run("wait", "--timeout=0", code=1).stderr
    host.run("wait", "--timeout=0", "@front", code=1)
    host.run("wait", "--timeout=0", "@compute")
    unplug(host, "mlx5_3")
    for arguments in [[], ["@compute"]]:
        assert RAILS[3] in host.run("wait", "--timeout=0", *arguments, code=1).stderr
    host.run("wait", "--timeout=0", "ib0")


def test_a_mistake_in_a_group_fails_check_and_wait(host):
    host.configure(COMPUTE + "[description]\nfromat = %h")
    host.run("check", "--ignore", "config-invalid")
    host.run("wait")
    host.configure(COMPUTE.replace("32GT/s", "fast"))
    assert [f["id"] for f in findings(host, "--ignore", "config-invalid")] == ["config-invalid"]
    result = host.run("wait", "--json", code=2)
    assert "rdma-stack.conf:7" in result.stderr and '"ready": false' in result.stdout


def test_a_file_that_cannot_be_read_fails_check_and_wait(host):
    host.link("etc/rdma/rdma-stack.conf.d/site.conf", "site/gone")
    for selectors in [[], ["@compute"], ["@storage"], ["ib0"]]:
        assert "site.conf: a link to" in host.run("wait", *selectors, code=2).stderr
    assert [f["id"] for f in findings(host, "--ignore", "config-invalid")] == ["config-invalid"]


def test_a_group_in_utf_16_fails_wait(host):
    host.configure(COMPUTE.encode("utf-16"))
    assert "save it as UTF-8" in host.run("wait", code=2).stderr


def test_a_section_that_matches_nothing(host):
    host.configure("[device mlx5_0]\nmanage = yes\n[device mlx5_99]\nmanage = no")
    finding, = findings(host, code=0)
    assert (finding["id"], finding["severity"]) == ("section-unused", "warning")
    assert "rdma-stack.conf:3: [device mlx5_99]" in finding["message"]
    host.configure("[device mlx5_0,mlx5_1]\nmanage = no")
    assert {f["severity"] for f in findings(host, code=0)} == {"warning"}


def test_status_shows_the_groups(host):
    unplug(host, "mlx5_3")
    status = host.json("status", "mlx5_4", "mlx5_8")
    assert [device["ports"][0]["groups"] for device in status["devices"]] == [["compute"], []]
    assert status["groups"] == [{"name": "compute", "entries": [
        {"selector": address, "ports": [] if rail == 3 else [{"device": f"mlx5_{rail}", "port": 1}],
         "uplinks": [], "elsewhere": []}
        for rail, address in enumerate(RAILS)]}]
    assert re.search("Group +compute, entry 4\n", host.run("status", "--verbose", "mlx5_4").stdout)


def test_metrics_name_the_rail(host):
    unplug(host, "mlx5_3")
    set_port(host, "mlx5_4", rate="200 Gb/sec (4X HDR)")
    set_port(host, "mlx5_5", state="1: DOWN")
    lines = host.run("check", "--format=prometheus", "--ignore=port-down", code=1).stdout.splitlines()
    samples = dict(line.removeprefix("rdma_stack_").rsplit(" ", 1) for line in lines if line[0] != "#")
    assert [samples[f'group_entry_ok{{group="compute",entry="{rail}",selector="{address}"}}']
            for rail, address in enumerate(RAILS)] == list("11100011")
    labels = 'device="mlx5_4",port="1",role="data",group="compute"'
    assert [samples[f"port_{name}{{{labels}}}"] for name in ["state", "rate_gbps", "pcie_speed_gts", "pcie_width"]] == [
        "4", "200", "32", "16"]
    assert samples[f'port_info{{{labels},protocol="infiniband",pci_address="{RAILS[4]}",firmware="28.43.1014"}}'] == "1"
    assert samples['port_rate_gbps{device="mlx5_5",port="1",role="data",group="compute"}'] == "0"
    assert samples['port_state{device="mlx5_10",port="1",role="management",group=""}'] == "4"


def test_wait_gives_its_hint_at_the_start(host):
    command = [BINARY, "--root", host.root, "wait", "infinband"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as wait:
        hint = wait.stderr.readline()
        waiting = wait.poll() is None
        wait.kill()
    assert 'did you mean "infiniband"' in hint and waiting
    for selector in ["infinband", "ibp5s0f0"]:
        assert "driver" not in host.run("wait", selector, "--timeout=0", code=1).stderr
    assert "driver" in host.run("wait", "ib9", "--timeout=0", code=1).stderr


@pytest.mark.parametrize("selector, words, advice", [
    ("mlx5_0,mlx5_2", "use spaces", "Correct the selector"), ("ib9", "this host has", "an adapter is missing")])
def test_no_match_fits_a_drain_reason(host, selector, words, advice):
    finding, = findings(host, selector)
    assert finding["message"].startswith(f'nothing matches "{selector}"') and len(finding["message"]) <= 200
    assert words in finding["message"] and advice in finding["advice"]
