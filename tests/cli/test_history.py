"""Limits over a time, the samples that they rest on, and what the samples log."""
import re
import shutil

import pytest
from adapters import add_infiniband, add_link, add_roce, make_sample, remove, set_function, set_gid, set_link, set_port

HISTORY = "run/rdma-stack/history"
RAIL = "mlx5_0:1 (0000:01:00.0, group rails, entry 0)"


class Node:
    """Two rails, and a clock."""

    def __init__(self, host):
        self.host, self.now = host, 0
        self.wait(1000)
        host.write("proc/sys/kernel/random/boot_id", "first\n")
        for rail in range(2):
            add_infiniband(host, f"mlx5_{rail}", f"ib{rail}")
            self.count(f"mlx5_{rail}", link_downed=0, symbol_error=0)
        self.limit("link_downed:3/1h")

    def limit(self, limits, ports="0000:01:00.0 0000:02:00.0"):
        self.host.configure(f"[group rails]\nports = {ports}\nlimits = {limits}\n")

    def wait(self, seconds):
        self.now += seconds
        self.host.write("proc/uptime", f"{self.now}.42 99999.00\n")

    def count(self, device="mlx5_0", **counters):
        set_port(self.host, device, **{f"counters/{name}": value for name, value in counters.items()})

    def sample(self, after=60, **counters):
        self.count(**counters)
        self.wait(after)
        return self.host.run("sample").stdout.splitlines()

    def findings(self):
        return self.host.json("check", code=None)["findings"]

    def ids(self):
        return [finding["id"] for finding in self.findings()]

    def reload(self):
        """The driver creates mlx5_0 anew."""
        directory = (self.host.root / "sys/class/infiniband/mlx5_0").resolve()
        old = directory.rename(self.host.root / "old")
        shutil.copytree(old, directory, symlinks=True)
        shutil.rmtree(old)


@pytest.fixture
def node(host):
    return Node(host)


def test_flaps_are_logged_and_fail_check_until_the_window_has_passed(node):
    node.limit("link_downed:2/1h")
    assert node.sample() == []
    node.count("mlx5_1", link_downed=3)
    assert node.sample(link_downed=3) == [f"{RAIL}: link_downed rose by 3 to 3",
                                          "mlx5_1:1 (0000:02:00.0, group rails, entry 1): link_downed rose by 3 to 3"]
    before = node.host.snapshot()
    assert node.host.run("check", "--quiet", code=1).stdout.splitlines() == [
        f"error: mlx5_{rail}:1: group rails, entry {rail} (0000:0{rail + 1}:00.0): "
        "link_downed rose by 3 in the last 1h; expected at most 2 [counter-limit]" for rail in range(2)]
    assert node.host.snapshot() == before
    node.host.run("wait", "--timeout=0")
    node.wait(3599)
    assert node.ids() == ["counter-limit"] * 2
    node.wait(1)
    assert node.host.run("check", "--strict").stdout == "No problems found.\n"


def test_check_counts_up_to_the_counter_as_it_stands(node):
    node.sample(link_downed=100)
    node.count(link_downed=103)
    assert node.ids() == []
    node.count(link_downed=104)
    assert node.ids() == ["counter-limit"]


def test_without_a_sample_only_a_total_within_the_limit_passes(node):
    node.count(link_downed=3)
    assert node.ids() == []
    node.count(link_downed=4)
    finding, = node.findings()
    assert (finding["id"], finding["severity"]) == ("cannot-check", "warning")
    assert "there is no history yet" in finding["message"]
    remove(node.host, "proc/uptime")
    assert node.ids() == ["cannot-check"]
    assert "proc/uptime" in node.host.run("sample", code=1).stderr


def test_a_rise_in_a_gap_is_in_doubt(node):
    node.sample()
    node.sample(after=7200, link_downed=9)
    assert node.ids() == ["cannot-check"]
    node.sample(link_downed=13)
    assert node.ids() == ["counter-limit"]


def test_a_reset_and_a_rename_lose_nothing(node):
    node.sample(link_downed=50)
    node.sample(link_downed=52)
    directory = (node.host.root / "sys/class/infiniband/mlx5_0").resolve()
    directory.rename(directory.with_name("rail0"))
    remove(node.host, "sys/class/infiniband/mlx5_0")
    node.host.link("sys/class/infiniband/rail0", directory.with_name("rail0"))
    node.host.set_text("rail0", "node07 rail0")
    node.count("rail0", link_downed=2)
    assert node.sample() == ["rail0:1 (0000:01:00.0, group rails, entry 0): link_downed rose by 2 to 2"]
    assert [(f["device"], "rose by 4 " in f["message"]) for f in node.findings()] == [("rail0", True)]


def test_nothing_counts_in_the_first_five_minutes_of_a_boot(node):
    node.wait(-990)
    node.count(link_downed=9)
    assert node.ids() == []
    node.sample(after=0)
    assert node.sample(after=280, link_downed=20) == [
        f"{RAIL}: link_downed rose by 11 to 20 (not counted while the adapter settles)"]
    node.sample(after=20)
    assert node.ids() == []
    node.sample(link_downed=24)
    assert node.ids() == ["counter-limit"]


def test_nor_in_those_of_a_device(node):
    node.host.write("run/udev/data/+infiniband:mlx5_0", "I:990000000\nG:systemd\n")
    node.sample()
    node.sample(link_downed=9)
    assert node.ids() == []
    node.sample(after=300)
    node.sample(link_downed=11)
    node.reload()
    node.count(link_downed=20)
    assert node.ids() == []
    assert node.sample()[0] == f"{RAIL} was created anew, and is active at 100 Gb/s"
    node.sample(after=300, link_downed=30)
    assert node.ids() == []
    node.sample(link_downed=32)
    assert "rose by 4 " in node.findings()[0]["message"]


@pytest.mark.parametrize("is_ours", [False, True])
def test_a_driver_that_keeps_crashing_does_not_pass(node, is_ours):
    node.sample()
    for creation in range(1, 4):
        assert node.ids() == []
        if is_ours:
            node.host.write("run/rdma-stack/disturbed/0000:01:00.0", f"{node.now}\n")
        node.reload()
        node.sample(after=180, link_downed=5 * creation)
    assert ["created anew 3 times" in f["message"] for f in node.findings()] == ([] if is_ours else [True])
    node.sample(after=3600)
    assert node.ids() == []


def test_our_own_disturbance_excuses_only_its_device(node):
    node.sample()
    node.host.write("run/rdma-stack/disturbed/0000:01:00.0", f"{node.now + 30}\n")
    node.count("mlx5_1", link_downed=5)
    node.sample(link_downed=5)
    assert [f["device"] for f in node.findings()] == ["mlx5_1"]


def test_states_rates_and_adapters_are_logged(node):
    node.sample()
    set_port(node.host, "mlx5_0", state="1: DOWN")
    assert node.sample() == [f"{RAIL} was active at 100 Gb/s, and is now down"]
    set_port(node.host, "mlx5_0", state="4: ACTIVE")
    node.sample()
    set_port(node.host, "mlx5_0", rate="25 Gb/sec (1X EDR)")
    assert node.sample() == [f"{RAIL} was active at 100 Gb/s, and is now active at 25 Gb/s"]
    remove(node.host, "sys/class/infiniband/mlx5_0")
    add_infiniband(node.host, "odd\n\x1bname")
    assert node.sample() == [r"odd\x0a\x1bname:1 (0000:03:00.0) appeared, and is active at 100 Gb/s", f"{RAIL} is gone"]
    assert node.host.json("sample")["changes"] == []


def test_a_counter_that_keeps_rising_is_summed_up_once_an_hour(node):
    node.sample()
    lines = [line for step in range(1, 9) for line in node.sample(symbol_error=step * 10)]
    assert lines == [f"{RAIL}: symbol_error rose by 10 to {step}0" for step in range(1, 6)]
    assert node.sample(after=3600) == [f"{RAIL}: symbol_error rose by 30 to 80"]


@pytest.mark.parametrize("damage", [lambda text: text[:-9], lambda text: "", lambda text: "\0\xff" * 50,
                                    lambda text: text.replace(",60,9 ", ",60,1 ")])
def test_a_damaged_history_neither_passes_nor_fails(node, damage):
    node.sample()
    node.sample(link_downed=9)
    node.host.write(HISTORY, damage((node.host.root / HISTORY).read_text()))
    finding, = node.findings()
    assert finding["id"] == "cannot-check" and "the history is damaged" in finding["message"]
    assert "the history is damaged, and is started anew" in node.host.run("sample").stderr
    assert node.ids() == ["cannot-check"]
    node.sample(after=3600)
    assert node.ids() == []


@pytest.mark.parametrize("reboot", [lambda node: node.host.write("proc/sys/kernel/random/boot_id", "second\n"),
                                    lambda node: node.wait(-100)])
def test_a_history_from_another_boot_is_not_used(node, reboot):
    node.sample()
    node.sample(link_downed=9)
    reboot(node)
    assert [(f["id"], "from another boot" in f["message"]) for f in node.findings()] == [("cannot-check", True)]
    assert "from another boot, and is started anew" in node.host.run("sample").stderr


def test_a_counter_that_cannot_be_read_is_not_zero(node):
    node.sample(link_downed=100)
    node.sample(link_downed="N/A (no PMA)")
    assert [(f["id"], "link_downed is unknown" in f["message"]) for f in node.findings()] == [("counter-limit", True)]
    assert node.host.json("status")["devices"][0]["ports"][0]["counters"]["link_downed"] is None
    assert node.sample(link_downed=100) == []
    assert node.ids() == []


def test_a_saturated_counter(node):
    node.sample(link_downed=255)
    assert node.ids() == ["counter-saturated"]
    node.limit("port_xmit_discards:9/1h", "mlx5_0")
    node.sample(link_downed=0, port_xmit_discards=65535)
    assert node.ids() == ["cannot-check"]
    node.host.configure("")
    node.count(link_downed=0, symbol_error=65534, port_xmit_discards=65535)
    assert node.ids() == []
    node.count(symbol_error=65535)
    finding, = node.findings()
    assert (finding["id"], finding["severity"]) == ("counter-saturated", "warning")
    assert finding["message"].startswith("symbol_error is stuck at its maximum of 65535")


def test_on_roce_a_window_counts_the_carrier_and_a_total_the_counter(node):
    add_roce(node.host, "roce0", "eth0")
    node.count("roce0", link_downed=7)
    node.limit("link_downed:3/1h link_downed:7", "0000:03:00.0,port=1")
    assert "/sys/class/net/eth0/carrier_down_count is missing" in node.findings()[0]["message"]
    set_link(node.host, "eth0", carrier_down_count=1)
    node.sample()
    set_link(node.host, "eth0", carrier_down_count=5)
    assert node.sample() == ["roce0:1 (0000:03:00.0, group rails, entry 0): carrier_down_count rose by 4 to 5"]
    assert [f["message"].split(": ")[1] for f in node.findings() if f["severity"] == "error"] == [
        "link_downed (the carrier of eth0) rose by 4 in the last 1h; expected at most 3"]


def test_each_link_of_a_bond_is_held_to_the_limit(node):
    add_roce(node.host, "roce0", "eth0")
    add_link(node.host, "eth1")
    add_link(node.host, "bond0", lowers=["eth0", "eth1"], carrier_down_count=0, **{"bonding/slaves": "eth0 eth1"})
    set_gid(node.host, "roce0", 0, "fe80:0000:0000:0000:0202:c9ff:fe00:0003", link="bond0")
    node.limit("link_downed:3/1h", "roce0")
    for counts in [(0, 0), (3, 4)]:
        for link, count in zip(["eth0", "eth1"], counts):
            set_link(node.host, link, carrier_down_count=count)
        node.sample()
    assert ["the carrier of eth1" in f["message"] for f in node.findings() if f["id"] == "counter-limit"] == [True]


def test_the_uplink_of_a_switchdev_card_flaps(host):
    make_sample("switchdev-tray", host.root)
    host.configure("[group up]\nports = uplink0 uplink1\nlimits = link_downed:3/1h")
    for time, count in [(1000, 1), (1060, 5)]:
        host.write("proc/uptime", f"{time}.00 0.00\n")
        set_link(host, "uplink0", carrier_down_count=1)
        set_link(host, "uplink1", carrier_down_count=count)
        logged = host.run("sample").stdout
    assert logged == "uplink1 (0002:03:00.0, group up, entry 1): carrier_down_count rose by 4 to 5\n"
    assert [(f["id"], f["entry"]) for f in host.json("check", code=1)["findings"]] == [("counter-limit", 1)]


def test_a_limit_on_any_counter_that_the_port_has(node):
    for rail in range(2):
        set_port(node.host, f"mlx5_{rail}", **{"hw_counters/rx_drops": 0, "counters/port_xmit_data": 5})
    node.limit("rx_drops:0 port_xmit_data:9/1m")
    assert node.host.run("config", "--quiet").stderr == ""
    node.sample()
    assert node.ids() == []
    set_port(node.host, "mlx5_1", **{"hw_counters/rx_drops": 1, "counters/port_xmit_data": 15})
    assert [f["message"].split(": ")[1] for f in node.findings()] == [
        "rx_drops is 1; expected at most 0", "port_xmit_data rose by 10 in the last 1m; expected at most 9"]


def test_a_counter_that_no_port_has_is_named_with_its_line(node):
    node.limit("rx_dorps:0/1h")
    assert [(f["severity"], "rx_dorps" in f["message"], "rdma-stack.conf:3" in f["message"])
            for f in node.findings()] == [("error", True, True)] * 2
    assert 'rdma-stack.conf:3: no port of group rails has a counter "rx_dorps"' in node.host.run("config").stderr


def test_pcie_errors(node):
    def errors(correctable, nonfatal, fatal):
        set_function(node.host, "mlx5_0", aer_dev_correctable=f"RxErr 1\nBadTLP 1\nTOTAL_ERR_COR {correctable}",
                     aer_dev_nonfatal=f"DLP 0\nTOTAL_ERR_NONFATAL {nonfatal}", aer_dev_fatal=f"TOTAL_ERR_FATAL {fatal}")

    node.limit("pcie_correctable:1000/1h pcie_uncorrectable:1", "mlx5_0")
    errors(5000, 1, 0)
    node.sample()
    assert node.ids() == []
    errors(6001, 1, 1)
    assert node.sample() == [f"{RAIL}: pcie_correctable rose by 1001 to 6001, pcie_uncorrectable rose by 1 to 2"]
    assert node.ids() == ["counter-limit"] * 2


def test_status_shows_the_counters_and_their_rise(node):
    node.count(symbol_error=7, port_xmit_data=99)
    assert node.host.json("status")["devices"][0]["ports"][0]["counters"] == {"symbol_error": 7, "link_downed": 0}

    def shown():
        return re.findall("Counter +(.*)", node.host.run("status", "--verbose").stdout)

    assert shown() == ["symbol_error 7"]
    node.sample()
    node.sample(after=600, symbol_error=12)
    assert shown() == ["symbol_error 12 (+5 in the last 10m)"]
    node.wait(3000)
    assert shown() == ["symbol_error 12 (+5 in the last 1h)"]


@pytest.mark.parametrize("text", ["3/h", "3/1H", "3/60m", "3/3600s", "3 / 1h"])
def test_spellings_of_a_window(node, text):
    node.limit(f"LinkDownedCounter:{text}")
    assert [each["value"] for each in node.host.json("config")["settings"] if each["key"] == "limits"] == [
        ["link_downed:3/1h"]]


@pytest.mark.parametrize("text, cause", [
    *[(f"link_downed:3/{window}", "expected a time from 1m to 7d") for window in ["0s", "59s", "1y", "8d", "", "60"]],
    ("symbol_eror:1/1h", 'unknown counter "symbol_eror"; did you mean "symbol_error"?'),
    ("../state:1", "expected a counter's name"), ("link_downed:/1h", "expected COUNTER:LIMIT")])
def test_a_bad_limit_is_named_with_its_line(node, text, cause):
    node.limit(text)
    assert f"rdma-stack.conf:3: {cause}" in node.host.run("config", code=2).stderr
    assert node.ids() == ["config-invalid"]


@pytest.mark.parametrize("counter, largest", [("link_downed", 255), ("local_link_integrity_errors", 15)])
def test_a_limit_that_can_never_fire(node, counter, largest):
    node.count(**{counter: 0})
    node.limit(f"{counter}:{largest - 1}", "mlx5_0")
    assert node.ids() == []
    node.limit(f"{counter}:{largest}", "mlx5_0")
    finding, = node.findings()
    assert finding["id"] == "config-doubtful" and f"conf:3: {counter} stops at {largest}" in finding["message"]


def test_the_carrier_has_no_such_bound(node):
    add_roce(node.host, "roce0", "eth0")
    set_link(node.host, "eth0", carrier_down_count=1)
    node.limit("link_downed:300/1d", "mlx5_0 roce0")
    assert [f["device"] for f in node.findings() if f["id"] == "config-doubtful"] == ["mlx5_0"]
