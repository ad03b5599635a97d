"""Healthy, fully declared hosts, broken in one place at a time.

check --strict must fail each time, and wait, the gate, find --each, status and the metrics must agree with it.
"""
import random
import re
import subprocess
from collections import namedtuple

import pytest
from adapters import add_infiniband, add_link, add_roce, put, remove, set_gid, set_link, set_port
from conftest import BINARY, Host
from sample_hosts import CONNECTX_7, INFINIBAND, Sample
from test_paths import config_space

SEED = 2110
ADDRESSES = ["0000:18:00.0", "0000:40:00.0"]
PRODUCT = "sys/class/dmi/id/product_name"
CONFIGURATION = "etc/rdma/rdma-stack.conf.d/groups.conf"
COMMON = ["machine = XE9680", "count = 2", "rate = 100", "firmware = >=20.39.1002", "pcie = 16GT/s x16", "mtu = 2044"]

# What a fault costs. Each kind fails check and the metrics.
PORT = "a port is gone or not active"  # so all the others fail too
GROUP = "it is unknown what the group has"  # so wait and the gate hold
VALUE = "a port is active, but not as declared"  # so the others pass, but for the entry's metric
SETTING = "a setting is not as declared"  # so the others pass

# {rail} stands for the one that is broken. With no wrong text, the file is only taken away or spoilt.
Evidence = namedtuple("Evidence", "path wrong cost")
DEVICE = "sys/class/infiniband/mlx5_{rail}"
OF_EVERY_HOST = [
    Evidence(PRODUCT, "R760", GROUP),
    Evidence(DEVICE, None, PORT),
    Evidence(f"{DEVICE}/device", None, PORT),
    Evidence(f"{DEVICE}/ports", None, PORT),
    Evidence(f"{DEVICE}/fw_ver", "20.39.999", VALUE),
    Evidence(f"{DEVICE}/device/current_link_width", "8", VALUE),
    Evidence(f"{DEVICE}/device/current_link_speed", "8.0 GT/s PCIe", VALUE),
    Evidence("sys/class/net/link{rail}/mtu", "1500", VALUE),
]
OF_A_PORT = [
    Evidence(f"{DEVICE}/ports/1/state", "1: DOWN", PORT),
    Evidence(f"{DEVICE}/ports/1/rate", "50 Gb/sec (2X EDR)", VALUE),
]


def infiniband(host):
    for rail, address in enumerate(ADDRESSES):
        add_infiniband(host, f"mlx5_{rail}", f"link{rail}", pci=address)
        set_port(host, f"mlx5_{rail}", **{"counters/symbol_error": 0})
    entries = " ".join(f"{address},infiniband,pkey=0xffff" for address in ADDRESSES)
    return [f"ports = {entries}", "limits = symbol_error:100"]


def roce(host):
    for rail, address in enumerate(ADDRESSES):
        add_roce(host, f"mlx5_{rail}", f"link{rail}", pci=address)
        set_gid(host, f"mlx5_{rail}", 2, f"::ffff:10.{rail}.0.7", link=f"link{rail}")
        set_link(host, f"link{rail}", mtu=4200)
        put(host, f"sys/kernel/config/rdma_cm/mlx5_{rail}/ports/1", default_roce_tos=106, default_roce_mode="RoCE v2")
        put(host, f"sys/class/infiniband/mlx5_{rail}/tc/1", traffic_class="Global tclass=106")
    return [f"ports = {' '.join(ADDRESSES)}", "name = mlx5_%i", "roce-mode = v2", "roce-tos = 106",
            "traffic-class = 106"]


def switchdev(host):
    """With a port for jobs beside the uplinks."""
    for rail, address in enumerate(ADDRESSES):
        function = add_roce(host, f"mlx5_{rail}", f"rep{rail}", pci=address)
        remove(host, f"sys/class/infiniband/mlx5_{rail}/ports")
        for port in [1, 2, 3]:
            set_port(host, f"mlx5_{rail}", port, state="4: ACTIVE", link_layer="Ethernet", cap_mask="0x00000000")
        add_link(host, f"link{rail}", function, phys_port_name="p0", speed=100000, mtu=4200)
    add_infiniband(host, "jobs", "ib0")
    host.configure("[group jobs]\nmachine = XE9680\nports = ib0")
    return [f"ports = {' '.join(ADDRESSES)}"]


def below_a_switch(host):
    sample = Sample(host.root)
    for rail, slot in enumerate(sample.switch(0, 0x15, 0, 2)):
        function = sample.function(slot, ADDRESSES[rail], INFINIBAND, 0)
        sample.infiniband(function, f"mlx5_{rail}", f"link{rail}", CONNECTX_7, "400 Gb/sec (4X NDR)")
    for function in (host.root / "sys/bus/pci/devices").iterdir():
        host.write(function / "config", config_space(0))
    return [f"ports = {' '.join(ADDRESSES)}", "acs = off"]


HOSTS = {
    below_a_switch: [Evidence("sys/bus/pci/devices/0000:17:0{rail}.0/config", config_space(0x1d), VALUE)],
    infiniband: OF_EVERY_HOST + OF_A_PORT + [
        Evidence(f"{DEVICE}/ports/1/link_layer", "Ethernet", PORT),
        Evidence(f"{DEVICE}/ports/1/pkeys/0", "0x8001", PORT),
        Evidence(f"{DEVICE}/ports/1/counters/symbol_error", "101", VALUE),
    ],
    roce: OF_A_PORT + [
        Evidence("sys/class/net/link{rail}/mtu", "1500", VALUE),
        Evidence("sys/kernel/config/rdma_cm/mlx5_{rail}/ports/1/default_roce_tos", "0", SETTING),
        Evidence("sys/kernel/config/rdma_cm/mlx5_{rail}/ports/1/default_roce_mode", "IB/RoCE v1", SETTING),
        Evidence(f"{DEVICE}/tc/1/traffic_class", "Global tclass=0", SETTING),
    ],
    switchdev: OF_EVERY_HOST + [
        Evidence("sys/class/net/link{rail}/carrier", "0", PORT),
        Evidence("sys/class/net/link{rail}/phys_port_name", "pf0vf0", PORT),
        Evidence("sys/class/net/link{rail}/speed", "50000", VALUE),
    ],
}
KEYS = {infiniband: "[group machine XE9680 ports count rate firmware pcie mtu limits".split(),
        roce: "name roce-mode roce-tos traffic-class".split(), switchdev: ["XE9680"], below_a_switch: ["acs"]}


def make_host(directory, shape):
    host = Host(directory / "root")
    host.write(PRODUCT, "XE9680\n")
    host.write(CONFIGURATION, "\n".join(["[group rails]", *COMMON, *shape(host)]) + "\n")
    return host


def spoil(host, path, how, chance):
    """Root can read whatever mode, so a link to itself stands for a file that cannot be read."""
    remove(host, path)
    if how == "unreadable":
        (host.root / path).symlink_to(path.rsplit("/", 1)[1])
    elif how == "garbage":
        host.write(path, b"\xff" * 4 + chance.randbytes(4092))


def misspelt(word, chance):
    at = chance.randrange(1, len(word))
    return chance.choice([word[:at] + word[at + 1:], word[:at] + "q" + word[at:], word[:at] + "q" + word[at + 1:]])


def gate_opens(host):
    """It either ends, or says what it waits for."""
    with subprocess.Popen([BINARY, "--root", host.root, "wait", "--timeout=infinity"], stderr=subprocess.PIPE) as gate:
        if any(line.startswith(b"rdma-stack: waiting: ") for line in gate.stderr):
            gate.kill()
        return gate.wait() == 0


def opinions(host):
    """Whether each of the five holds the group to be whole."""
    metrics = host.run("check", "--format=prometheus", code=None).stdout
    rows = host.run("status", "@rails", code=None).stdout.splitlines()[1:]
    with_jobs = ["ib0"] if (host.root / "sys/class/net/ib0").exists() else []
    return {
        "wait": host.run("wait", "--timeout=0", code=None).returncode == 0,
        "gate": gate_opens(host),
        "find": host.run("find", "--each", "@rails,active", *with_jobs, code=None).returncode == 0,
        "status": [row.split()[1] for row in rows] == ["active", "active"],
        "entries": re.findall(r'^rdma_stack_group_entry_ok{group="rails".* (\d)$', metrics, re.M) == ["1", "1"],
        "no finding": not re.search(r'^rdma_stack_finding{.*severity="(error|warning)"', metrics, re.M),
    }


def assert_caught(host, cost):
    assert [f for f in host.json("check", "--strict", code=1)["findings"] if f["severity"] != "info"]
    expected = {"no finding": False, "wait": cost in (VALUE, SETTING), "gate": cost in (VALUE, SETTING)}
    if cost != GROUP:
        expected |= {"find": cost != PORT, "status": cost != PORT, "entries": cost == SETTING}
    seen = opinions(host)
    assert {name: seen[name] for name in expected} == expected


@pytest.mark.parametrize("shape", HOSTS)
def test_the_healthy_host_passes_all(tmp_path, shape):
    host = make_host(tmp_path, shape)
    assert host.run("check", "--strict").stdout == "No problems found.\n"
    assert all(opinions(host).values())


@pytest.mark.parametrize("shape, evidence, how", [
    pytest.param(shape, evidence, how, id=f"{shape.__name__}-{evidence.path.rsplit('/', 1)[1]}-{how}")
    for shape, files in HOSTS.items() for evidence in files
    for how in ["wrong"] * bool(evidence.wrong) + ["missing", "unreadable", "garbage"]])
def test_a_file_that_shows_something_declared(tmp_path, shape, evidence, how):
    chance = random.Random(f"{SEED} {evidence} {how}")
    host = make_host(tmp_path, shape)
    path = evidence.path.format(rail=chance.randrange(2))
    if how == "wrong":
        host.write(path, evidence.wrong)
    else:
        spoil(host, path, how, chance)
    assert_caught(host, evidence.cost)


@pytest.mark.parametrize("how", ["unreadable", "garbage"])
def test_the_configuration_itself(tmp_path, how):
    host = make_host(tmp_path, infiniband)
    spoil(host, CONFIGURATION, how, random.Random(SEED))
    assert_caught(host, GROUP)


@pytest.mark.parametrize("shape, word", [(shape, word) for shape, words in KEYS.items() for word in words])
def test_a_misspelt_word(tmp_path, shape, word):
    host = make_host(tmp_path, shape)
    text = (host.root / CONFIGURATION).read_text()
    host.write(CONFIGURATION, text.replace(word, misspelt(word, random.Random(f"{SEED} {word}")), 1))
    assert_caught(host, SETTING if shape is roce else GROUP)
