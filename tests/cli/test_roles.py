"""Which ports a job can use, on hosts of today's shapes."""
import re

import pytest
from adapters import (SHAPES, ZERO_GID, add_infiniband, add_link, add_roce, make_sample, put, remove, set_addresses,
                      set_device, set_function, set_link, set_port)

DOWN = dict(state="1: DOWN", phys_state="2: Polling")


def ports_of(host, *selectors):
    return {f"{device['name']}:{port['number']}": port
            for device in host.json("status", *selectors)["devices"] for port in device["ports"]}


def roles_of(host):
    return {name: port["role"] for name, port in ports_of(host).items()}


def wait(host, *arguments, code):
    return host.run("wait", "--timeout=0", *arguments, code=code).stderr


@pytest.mark.parametrize("shape", SHAPES)
def test_a_healthy_host_and_its_outage(host, shape):
    data_ports = make_sample(shape, host.root).data_ports
    assert {name for name, role in roles_of(host).items() if role == "data"} == set(sum(data_ports.values(), []))
    for protocol, names in data_ports.items():
        assert host.run("find", f"{protocol},active", code=int(not names)).stdout.split() == sorted(names)
    assert len(host.run("status").stdout.splitlines()) <= 24
    assert host.run("check", "--strict", "--verbose").stdout == "No problems found.\n"
    wait(host, "--all", code=0)

    fabric = data_ports["infiniband"] or data_ports["roce"]
    for name in fabric:
        set_port(host, *name.split(":"), lid="0x0", **DOWN)
    assert re.findall(r"^(\S+) is down", wait(host, code=1), re.M) == sorted(fabric)
    findings = host.json("check", "--strict", code=1)["findings"]
    assert [(f["id"], f["severity"], f"{f['device']}:1") for f in findings] == [
        ("port-down", "error" if shape == "hgx" else "warning", name) for name in sorted(fabric)]


def test_an_smi_device_is_known_by_neither_its_name_nor_what_comes_late(host):
    make_sample("xdr-tray", host.root)
    remove(host, "sys/class/infiniband_verbs")
    set_port(host, "mlx5_0", cap_mask="0xa750e848")
    function = (host.root / "sys/class/infiniband/smi0").resolve().parent
    for old, new in [("smi0", "hca"), ("mlx5_0", "smi0")]:
        remove(host, f"sys/class/infiniband/{old}")
        (function / old).rename(function / new)
        host.link(f"sys/class/infiniband/{new}", function / new)
    ports = ports_of(host, "hca", "smi0")
    assert {name: (port["role"], port["netdev"]) for name, port in ports.items()} == {
        "smi0:1": ("data", "ib0"), **{f"hca:{plane}": ("management", None) for plane in range(1, 5)}}


def test_a_second_port_makes_no_smi_device(host):
    add_infiniband(host, "dual", "ib0", "ib1", guid="0002:c903:0000:0010")
    add_infiniband(host, "elsewhere", "ib2", guid="0002:c903:0000:0010")
    assert set(roles_of(host).values()) == {"data"}


def test_named_planes_are_judged_by_their_state_alone(host):
    make_sample("xdr-tray", host.root)
    assert host.json("check", "smi0")["findings"] == []
    set_port(host, "smi0", 3, **DOWN)
    assert [(f["id"], f["device"]) for f in host.json("check")["findings"]] == [("plane-down", "mlx5_0")]
    assert [(f["id"], f["port"]) for f in host.json("check", "smi0", code=1)["findings"]] == [("port-down", 3)]


def test_a_note_stands_in_for_vpd_that_cannot_be_read(host):
    make_sample("hgx", host.root)
    managers = [f"mlx5_{number}" for number in range(10, 14)]
    host.run("apply")
    for device in managers:
        remove(host, f"sys/class/infiniband/{device}/device/vpd")
    assert [name for name, role in roles_of(host).items() if role != "data"] == [f"{each}:1" for each in managers]
    remove(host, "run/rdma-stack/cards")
    assert roles_of(host)["mlx5_13:1"] == "data"


def test_an_smi_device_is_not_described(host):
    make_sample("xdr-tray", host.root)
    host.set_hostname("node08")
    host.run("describe", "--force")
    assert (host.text("mlx5_0"), host.text("smi0")) == ("node08 mlx5_0", "node07 mlx5_0\n")
    assert host.run("check", "--strict", "smi0").stdout == "No problems found.\n"


def test_plain_check_fails_when_only_the_nvlink_managers_have_a_link(host):
    for port in make_sample("hgx", host.root).data_ports["infiniband"]:
        host.write(f"sys/class/infiniband/{port.split(':')[0]}/ports/1/state", "1: DOWN\n")
    assert "only those that manage NVLink have a link [port-down]" in host.run("check", code=1).stdout


@pytest.mark.parametrize("link_layer, files, role", [
    ("Ethernet", {"gids/0": ZERO_GID}, "data"),
    ("Ethernet", {"cap_mask": "0x00000000"}, "representor"),
    ("Ethernet", {"cap_mask": "0x00010000"}, "data"),
    ("Ethernet", {"cap_mask": "0x00010000", "gids/": None}, "representor"),
    ("Ethernet", {}, "data"),
    ("InfiniBand", {}, "data"),
    ("InfiniBand", {"gids/": None}, "representor"),
    ("Unknown", {}, "data"),
])
def test_the_gid_table_decides(host, link_layer, files, role):
    directory = host.add_device("a", link_layer=link_layer)
    for name, value in files.items():
        set_port(host, "a", **{name: value}) if value else (host.root / directory / "ports/1" / name).mkdir()
    assert roles_of(host) == {"a:1": role}


def test_status_folds_the_other_ports_and_guesses_no_interface(host):
    make_sample("bluefield", host.root)
    assert re.search(r"^mlx5_0 +3/51 up +- +representor +p0 ", host.run("status").stdout, re.M)
    assert host.run("status", "--verbose", "mlx5_0").stdout.count("representor") == 51
    device, = host.json("status", "mlx5_0")["devices"]
    assert device["netdevs"] == ["p0", "en3f0pf0sf0", "pf0hpf"]
    assert [port["netdev"] for port in device["ports"]] == [None] * 51
    assert {f["severity"] for f in host.json("check", "mlx5_0,role=representor")["findings"]} == {"info"}


def test_an_uplink_is_judged_by_its_carrier(host):
    make_sample("switchdev-tray", host.root)
    set_port(host, "mlx5_0", **DOWN)
    assert host.json("check", "uplink0")["findings"] == []
    wait(host, "uplink0", code=0)
    assert "uplink0 has no IP address" in wait(host, "uplink0", "--address", code=1)
    set_link(host, "uplink0", carrier=0)
    assert [(f["id"], f["device"], f["port"]) for f in host.json("check", "uplink0", code=1)["findings"]] == [
        ("port-down", "mlx5_0", None)]
    assert "uplink0 is down" in wait(host, "uplink0", code=1)


def test_nvlink_managers_do_not_stand_in_for_the_fabric(host):
    for name in make_sample("hgx", host.root).data_ports["infiniband"]:
        set_port(host, *name.split(":"), **DOWN)
    host.run("find", "infiniband,active", code=1)
    host.run("check", "infiniband,active", code=1)
    wait(host, "infiniband", code=1)
    wait(host, "role=management", "mlx5_10", code=0)


def test_a_sub_function_has_its_functions_place(host):
    make_sample("bluefield", host.root)
    set_function(host, "mlx5_1", numa_node=1, current_link_width=8)
    device, = host.json("status", "mlx5_3")["devices"]
    assert (device["pci_address"], device["numa_node"], device["pcie_width"]) == ("0000:03:00.1", 1, 8)
    assert [(f["id"], f["device"]) for f in host.json("check")["findings"]] == [("pcie-degraded", "mlx5_1")]


def test_an_infiniband_port_takes_no_ethernet_interface(host):
    function = add_infiniband(host, "a", "ib0")
    add_link(host, "eth0", function, dev_port=0)
    assert ports_of(host)["a:1"]["netdev"] == "ib0"
    remove(host, "sys/class/net/ib0")
    remove(host, f"{function}/net/ib0")
    assert ports_of(host)["a:1"]["netdev"] is None


def test_an_ethernet_port_does_not_end_the_wait_for_the_fabric(host):
    add_roce(host, "mlx5_bond_0", "bond0")
    wait(host, code=0)
    host.bind("0000:af:00.0", "mlx5_core")
    put(host, "sys/bus/pci/devices/0000:af:00.0", **{"class": "0x020700"})
    assert "0000:af:00.0 has no RDMA device" in wait(host, code=1)
    for rail in range(8):
        add_infiniband(host, f"mlx5_{rail}", f"ib{rail}")
        set_port(host, f"mlx5_{rail}", state="2: INIT")
    assert wait(host, code=1).count("is in INIT") == 8
    wait(host, "roce", code=0)
    set_port(host, "mlx5_5", state="4: ACTIVE")
    set_port(host, "mlx5_bond_0", **DOWN)
    wait(host, code=0)
    assert "mlx5_bond_0" in wait(host, "--all", code=1)


def test_wait_holds_until_udev_has_finished_with_the_interface(host):
    add_infiniband(host, "a", "ib0")
    set_link(host, "ib0", ifindex=7, iflink=7)
    host.write("run/udev/queue", "")
    assert "udev has not finished with ib0" in wait(host, code=1)
    host.write("run/udev/data/n7", "I:1\nE:ID_RENAMING=1\n")
    wait(host, "a", code=1)
    host.write("run/udev/data/n7", "I:1\n")
    wait(host, code=0)
    add_infiniband(host, "b")
    wait(host, "b", code=1)
    remove(host, "run/udev/queue")
    wait(host, "b", code=0)


@pytest.mark.tools
@pytest.mark.parametrize("kind", ["representor", "roce", "infiniband"])
def test_the_cost_is_linear_in_the_ports_of_a_device(host, kind):
    directory = host.add_device("a", text="node07 a", ports=0)
    add_roce(host, "b", "eth0")
    set_device(host, "b", board_id="another")
    set_addresses(host, ("eth0", "10.0.0.7/24"))
    link_layer = "InfiniBand" if kind == "infiniband" else "Ethernet"
    counts, made = [], 0
    for ports in [12, 120]:
        for number in range(made + 1, ports + 1):
            set_port(host, "a", number, state="4: ACTIVE", link_layer=link_layer,
                     **({} if kind == "representor" else {"gids/0": f"fe80::{number}"}))
            add_link(host, f"link{number}", directory.rsplit("/", 2)[0], type=32 if kind == "infiniband" else 1,
                     dev_port=0 if kind == "representor" else number - 1)
        made = ports
        counts.append([len(host.system_calls(*each.split())) for each in ["status", "check", "find active eth0"]])
    assert all(many <= 10.1 * few for few, many in zip(*counts)), counts
