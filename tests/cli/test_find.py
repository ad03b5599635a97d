"""Selectors, through find, and wait."""
import subprocess
import time

import pytest
from adapters import (SHAPES, ZERO_GID, add_infiniband, add_ipoib_child, add_link, add_roce, make_sample, remove,
                      set_addresses, set_device, set_function, set_gid, set_link, set_port)
from conftest import BINARY, system_calls
from sample_hosts import CONNECTX_8, ETHERNET, Sample

V4 = "0000:0000:0000:0000:0000:ffff:"


@pytest.fixture
def mixed(host):
    add_infiniband(host, "mlx4_0", "ib0", "ib1", pci="0000:3b:00.0")
    set_port(host, "mlx4_0", 2, state="1: DOWN", **{"gids/0": "fec0:0000:0000:0005:0002:c903:0000:0012"})
    set_port(host, "mlx4_0", 1, **{"pkeys/2": "0x0001", "pkeys/3": "0x8001", "pkeys/4": "0x0002"})
    add_ipoib_child(host, "storage", "ib1", 0x8001)
    add_link(host, "ib0.8001", type=32)
    host.write("sys/class/net/ib0.8001/parent", "ib0\n")
    add_roce(host, "mlx5_10", "eth1")
    add_roce(host, "mlx5_2", "eth0")
    add_link(host, "bond0", lowers=["eth0", "eth1"])
    add_link(host, "bond0.5", lowers=["bond0"])
    add_link(host, "br0", lowers=["bond0.5"])
    add_link(host, "lan0")
    set_port(host, "mlx5_2", **{"gids/2": ZERO_GID, "gids/3": ZERO_GID})
    set_gid(host, "mlx5_2", 4, "2001:0db8:0000:0000:0000:0000:0000:0007")
    set_gid(host, "mlx5_2", 9, V4 + "c000:0207", "IB/RoCE v1")
    set_gid(host, "mlx5_2", 10, V4 + "c000:0207")
    set_gid(host, "mlx5_2", 11, V4 + "c633:6407", link="bond0.5")
    set_gid(host, "mlx5_2", 12, V4 + "cb00:7107", "IB/RoCE v1")
    host.add_device("cxgb4_0", link_layer="Ethernet", node_type="4: RNIC")
    host.add_device("hfi1_0")
    host.write("sys/class/infiniband/hfi1_0/ports/1/sc2vl/0", "0\n")
    set_addresses(host, ("storage", "10.1.0.7/16"), ("lan0", "10.9.0.7/16"))
    return host


def found(host, *arguments):
    return " ".join(host.run("find", *arguments).stdout.splitlines())


BOTH = "mlx4_0:1 mlx4_0:2"
ROCE = "mlx5_2:1 mlx5_10:1"


def test_every_form_of_selector(mixed):
    expected = {
        "mlx4_0": BOTH, "name=mlx4_0": BOTH, "mlx5_*": ROCE, "device=mlx5_?": "mlx5_2:1",
        "mlx4_0:2": "mlx4_0:2", "mlx4_0/2": "mlx4_0:2", "name=mlx*:2": "mlx4_0:2", "port=2": "mlx4_0:2",
        "0x0002c90300000010": BOTH, "0x2C90300000010": BOTH, "0002c90300000010": BOTH, "0002:c903:0000:0010": BOTH,
        "00:02:c9:03:00:00:00:10": BOTH, "node_guid=0x2c90300000010": BOTH,
        "0x2c90300000012": "mlx4_0:2", "guid=0x2c90300000011": "mlx4_0:1", "port-guid=0x2c90300000011": "mlx4_0:1",
        "fe80::2:c903:0:11": "mlx4_0:1", "gid=fe80:0000:0000:0000:0002:c903:0000:0011": "mlx4_0:1",
        "prefix=fec0:0:0:5::": "mlx4_0:2", "prefix=0xfec0000000000005": "mlx4_0:2", "fec0:0:0:5::": "mlx4_0:2",
        "infiniband,prefix=fe80::/64": "mlx4_0:1", "pkey=0x8002": "mlx4_0:1", "pkey=1": "mlx4_0:1",
        "0000:3B:00.0": BOTH, "3b:00.0": BOTH, "pci=3b:00.0": BOTH,
        "ib0": "mlx4_0:1", "ib1": "mlx4_0:2", "ib0.8001": "mlx4_0:1", "storage": "mlx4_0:2", "netdev=ib?": BOTH,
        "eth1": "mlx5_10:1", "bond0": ROCE, "interface=bond0.5": ROCE, "br0": ROCE,
        "10.1.0.7": "mlx4_0:2", "ip=10.1.0.0/16": "mlx4_0:2", "192.0.2.7": "mlx5_2:1", "2001:db8::7": "mlx5_2:1",
        "infiniband": BOTH, "RoCE": ROCE, "iwarp": "cxgb4_0:1", "protocol=opa": "hfi1_0:1", "state=down": "mlx4_0:2",
        " InfiniBand , Active , Port = 1 ": "mlx4_0:1",
    }
    assert {selector: found(mixed, selector) for selector in expected} == expected


def test_no_match_lists_what_exists(mixed):
    for selector in ["mlx5_1", "lan0", "10.9.0.7", "10.1.0.8", "active,port=2", "pkey=3", "ib9", "rxe0", "opa0",
                     "node-guid=0x2c90300000011", "port-guid=0x2c90300000010", "mlx5_2,ib9", "0002:c903:0000:0099"]:
        result = mixed.run("find", selector, code=1)
        assert result.stdout == ""
        assert result.stderr.startswith(f'rdma-stack: nothing matches "{selector}"; this host has: mlx4_0:2 (infini')
        assert result.stderr.endswith(" more\n") and len(result.stderr) <= len("rdma-stack: \n") + 200


@pytest.mark.parametrize("selector, hint", [
    ("mlx5_2,mlx5_10", "use spaces between selectors: mlx5_2 mlx5_10"), ("mlx5_2,mlx5_7", "use spaces"),
    ("mlx4_0,mlx5_2", "use spaces"), ("mlx5_2:1,mlx5_10:1", "use spaces"), ("ib0,ib1", "use spaces"),
    ("roce,infiniband", "use spaces"), ("3b:00.0,5e:00.0", "use spaces"),
    ("infinband", 'did you mean "infiniband"?'), ("roce,actve", 'did you mean "active"?'),
    ("IB", 'did you mean "infiniband"?'), ("down", 'did you mean "state=down"?'),
    ("MLX5-2", 'did you mean "mlx5_2"?'), ("ib*", 'did you mean "netdev=ib*"?'),
    ("name=ib0", 'did you mean "netdev=ib0"?'), ("netdev=mlx4_0", 'did you mean "name=mlx4_0"?'),
    ("mlx5_2:0", 'mlx5_2 has no port 0; did you mean "mlx5_2:1"?'),
])
def test_a_selector_that_can_never_match_is_told_so(mixed, selector, hint):
    error = mixed.run("find", selector, code=1).stderr
    assert hint in error and len(error) < 200


def test_conditions_on_values_and_their_opposites(mixed):
    set_port(mixed, "mlx5_2", rate="2.5 Gb/sec (1X SDR)")
    set_device(mixed, "mlx5_10", board_id="MT_0000000838")
    set_function(mixed, "mlx5_10", numa_node=1)
    set_function(mixed, "mlx5_2", numa_node=-1)
    expected = {
        # A port that is down has no rate, whatever its file says.
        "rate=100": "mlx4_0:1 mlx5_10:1", "rate=100G": "mlx4_0:1 mlx5_10:1", "rate=2.5 Gb/s": "mlx5_2:1",
        "mlx4_0,rate!=100": "mlx4_0:2", "board=mt_*838": "mlx5_10:1", "roce,board!=MT_0000000838": "mlx5_2:1",
        "numa=0": BOTH, "numa=1": "mlx5_10:1", "roce,numa!=1": "mlx5_2:1", "roce,driver=exam*": ROCE,
        "roce,role=data": ROCE, "infiniband,name!=mlx4_0:1": "mlx4_0:2", "infiniband,state != active": "mlx4_0:2",
        "roce,netdev!=eth0": "mlx5_10:1", "roce,netdev!=absent": ROCE, "infiniband,pkey!=2": "mlx4_0:2",
        "00000000:3B:00.0": BOTH,
    }
    assert {selector: found(mixed, selector) for selector in expected} == expected
    assert found(mixed, "mlx5_2,ip!=10.1.0.7", "--print", "gid-index") == "10"
    for selector in ["rate=fast", "numa=-1", "role=boss", "@"]:
        mixed.run("find", selector, code=2)
    mixed.run("find", "driver!=example", code=1)


@pytest.mark.parametrize("shape", SHAPES)
def test_only_ports_that_a_job_can_use_are_found(host, shape):
    for protocol, ports in make_sample(shape, host.root).data_ports.items():
        assert sorted(host.run("find", f"{protocol},active", code=0 if ports else 1).stdout.split()) == sorted(ports)


def test_other_ports_are_found_by_role_or_by_exact_name(host):
    make_sample("xdr-tray", host.root)
    planes = "smi0:1 smi0:2 smi0:3 smi0:4"
    assert [found(host, each) for each in ["smi0", "name=smi0", "03:00.0,role=management", "03:00.0,role!=data"]] == [
        planes] * 4
    assert found(host, "03:00.0") == "mlx5_0:1"
    assert found(host, "03:00.0,role=*", "--print", "role") == "data" + " management" * 4
    assert "smi0:1 is a management port, which takes role=management" in host.run("find", "smi*", code=1).stderr


def test_a_switchdev_uplink_leads_to_its_device_but_to_no_port(host):
    make_sample("switchdev-tray", host.root)
    assert [device["name"] for device in host.json("status", "uplink1")["devices"]] == ["mlx5_1"]
    assert "mlx5_1 has no port for it that a job can use" in host.run("find", "uplink1", code=1).stderr


@pytest.mark.tools
@pytest.mark.parametrize("arguments", [["role=*", "--print", "state,netdev,role,lid"], ["active"], ["uplink"]])
def test_find_is_linear_in_the_ports_of_one_device(tmp_path, arguments):
    def calls(ports):
        sample = Sample(tmp_path / str(ports))
        sample.switchdev(sample.function("", "0000:03:00.0", ETHERNET, 0), "mlx5_0", CONNECTX_8, "400 Gb/sec (4X NDR)",
                         ports, uplink="p0", **{f"rep{number}": f"pf0vf{number}" for number in range(ports // 4)})
        # Each reads every port and then fails: none is a data port, and none has a LID.
        return len(system_calls(sample.root, "find", *arguments, code=1))

    assert 240 < calls(240) < 11 * calls(24)


@pytest.mark.parametrize("command", ["status", "find", "wait", "check", "apply", "describe", "load"])
def test_a_bad_selector_gets_its_likely_fix(host, command):
    error, = host.run(command, "active,prot=1", code=2).stderr.splitlines()
    assert error.endswith('did you mean "port"?')


@pytest.mark.parametrize("selector, fix", [
    ("state=actve", 'did you mean "state=active"?'), ("state=UP", 'did you mean "state=active"?'),
    ("protocol=ib", 'did you mean "protocol=infiniband"?'), ("role=managment", 'did you mean "role=management"?'),
    ("state=ib", 'active, armed, init or down, not "ib"\n'), ("colour=red", "the keys are name device port "),
    ("ib0 active", "join conditions with commas"), ("lid=0", "a LID that is not zero"),
])
def test_a_bad_value_gets_one_line(host, selector, fix):
    error = host.run("find", selector, code=2).stderr
    assert fix in error and error.count("\n") == 1


def test_alternatives_come_once_and_in_natural_order(mixed):
    assert found(mixed, "mlx5_10", "ib1", "roce", "absent", "ib0") == f"{BOTH} {ROCE}"
    assert found(mixed, "mlx5_10", "mlx5_2", "--first") == "mlx5_2:1"
    assert mixed.run("find", "roce", "--join", ",").stdout == "mlx5_2:1,mlx5_10:1\n"
    assert found(mixed, "roce", "--quiet") == ""


def test_a_device_wins_over_an_interface_and_a_keyword_over_a_device(mixed):
    mixed.add_device("eth0")
    mixed.add_device("roce")
    assert [found(mixed, each) for each in ["eth0", "netdev=eth0", "roce", "name=roce"]] == [
        "eth0:1", "mlx5_2:1", ROCE, "roce:1"]


def test_links_that_loop_end_the_search(mixed):
    mixed.link("sys/class/net/eth0/lower_br0", "sys/class/net/br0")
    mixed.link("sys/class/net/br0/upper_eth0", "sys/class/net/eth0")
    assert found(mixed, "br0") == ROCE
    mixed.run("wait", "mlx5_10", "--address", "--timeout=0", code=1)


def test_a_selector_works_on_whole_devices_too(mixed):
    mixed.set_hostname("node08")
    mixed.configure("[device ib0]\nmanage = no\n[device pci=3b:00.0,infiniband]\nformat = %h storage")
    mixed.run("describe", "storage")
    assert (mixed.text("mlx4_0"), mixed.text("mlx5_2")) == ("node08 storage", "node07 mlx5_2\n")


def test_fields(mixed):
    assert found(mixed, "ib0", "--print", "device,port,netdev,GUID,node_guid,lid,state,protocol,pci,numa-node,gid") == (
        "mlx4_0 1 ib0 0x0002c90300000011 0x0002c90300000010 17 active infiniband 0000:3b:00.0 0 "
        "fe80:0000:0000:0000:0002:c903:0000:0011")
    assert found(mixed, "mlx4_0", "--print", "device") == "mlx4_0"
    assert found(mixed, "ib1", "--print", "ip") == "10.1.0.7"
    assert [found(mixed, each, "--print", "pkey-index") for each in ["ib0", "pkey=1", "pkey=8002"]] == ["0", "3", "4"]
    assert mixed.json("find", "192.0.2.7", "--print", "gid-index,netdev")["ports"] == [
        {"device": "mlx5_2", "port": 1, "gid_index": 10, "netdev": "eth0"}]
    assert "gid-index" in mixed.run("find", "ib0", "--print", "colour", code=2).stderr


def test_the_gid_index_is_that_of_roce_v2_past_empty_slots(mixed):
    expected = {"192.0.2.7": "10", "2001:db8::7": "4", "198.51.100.0/24": "11", "mlx5_2": "10", "mlx5_2,bond0.5": "11",
                "mlx5_10": "1", "gid=::ffff:203.0.113.7": "12", "10.1.0.7": "0"}
    assert {selector: found(mixed, selector, "--print", "gid-index") for selector in expected} == expected


def test_a_missing_field_is_a_failure_not_a_wrong_value(mixed):
    result = mixed.run("find", "203.0.113.7", "--print", "gid-index", code=1)
    assert result.stdout == "" and "mlx5_2:1 has no gid-index" in result.stderr
    assert mixed.run("find", "ib0", "opa", "--print", "netdev", code=1).stdout == "ib0\n"


@pytest.mark.parametrize("field, files", [
    ("lid", dict(state="2: INIT", lid="0xffff")), ("lid", dict(lid="0x0")), ("state", dict(state="0: NOP")),
    ("port-guid", {"gids/0": "fe80:0000:0000:0000:0000:0000:0000:0000"}), ("gid", {"gids/0": ZERO_GID}),
    ("gid-index", {"gids/0": ZERO_GID}), ("pkey-index", {"pkeys/0": "0x8000"}),
    ("protocol", dict(link_layer="Unknown")),
    ("numa-node", {"../../device/numa_node": -1}), ("node-guid", {"../../node_guid": "0000:0000:0000:0000"}),
])
def test_a_value_that_means_none_is_not_printed(host, field, files):
    add_infiniband(host, "mlx5_0", "ib0")
    set_port(host, "mlx5_0", **files)
    result = host.run("find", "mlx5_0", "--print", field, code=1)
    assert result.stdout == "" and f"has no {field}" in result.stderr


def test_an_address_that_is_asked_for_is_printed(mixed):
    set_addresses(mixed, ("ib0", "10.2.0.7/16"), ("ib0", "169.254.0.7/16"))
    assert [found(mixed, each, "--print", "ip") for each in ["169.254.0.7", "192.0.2.0/24"]] == [
        "169.254.0.7", "192.0.2.7"]


def test_the_pkey_index_is_that_of_the_ports_own_interface(host):
    add_infiniband(host, "mlx5_0", "ib0")
    set_port(host, "mlx5_0", **{"pkeys/0": "0x8042", "pkeys/1": "0x7fff"})
    assert [found(host, each, "--print", "pkey-index") for each in ["mlx5_0", "pkey=0xffff"]] == ["0", "1"]
    set_port(host, "mlx5_0", **{"pkeys/1": "0xffff"})
    set_link(host, "ib0", pkey="0x8042")
    assert found(host, "mlx5_0", "--print", "pkey-index") == "0"


def test_ipv6_addresses_come_from_proc_without_a_sosreport(host):
    add_infiniband(host, "mlx5_0", "ib0")
    host.write("proc/net/if_inet6", "20010db8000000000000000000000007 03 40 00 80      ib0\njunk\n")
    assert found(host, "2001:db8::7") == "mlx5_0:1"


def test_old_ipoib_links_have_only_dev_id(host):
    add_infiniband(host, "mlx4_0", "ib1", "ib0")
    remove(host, "sys/class/net/ib0/dev_port")
    set_link(host, "ib0", dev_id="0x1")
    assert found(host, "mlx4_0", "--print", "port,netdev") == "1 ib1 2 ib0"


def test_an_ipoib_link_is_found_by_its_guid_when_the_device_link_is_lost(host):
    add_infiniband(host, "mlx4_0", "ib1", "ib0")
    remove(host, "sys/class/infiniband/mlx4_0/device")
    assert found(host, "mlx4_0", "--print", "port,netdev") == "1 ib1 2 ib0"


def test_zero_guids_do_not_mix_up_devices(host):
    for number in range(2):
        add_infiniband(host, f"vf{number}", f"ib{number}")
        set_device(host, f"vf{number}", node_guid="0000:0000:0000:0000")
        set_port(host, f"vf{number}", **{"gids/0": "fe80:0000:0000:0000:0000:0000:0000:0000"})
    assert found(host, "vf*", "--print", "device,netdev") == "vf0 ib0 vf1 ib1"
    for selector in ["0x0000000000000000", "node-guid=0x0", "port-guid=0x0"]:
        assert "a GUID of zero identifies nothing" in host.run("find", selector, code=1).stderr


@pytest.mark.parametrize("arguments, code", [
    ("", 0), ("--all", 1), ("mlx4_0", 0), ("mlx4_0 --all", 1), ("ib0 roce --all", 0), ("ib0 ib1", 1), ("ib0 absent", 1),
    ("mlx5_2 --address", 0), ("mlx5_10 --address", 1), ("ib0 --address", 1), ("ib1 --address", 1),
    ("--timeout=soon", 2),
])
def test_what_wait_waits_for(mixed, arguments, code):
    assert mixed.run("wait", "--timeout=0", *arguments.split(), code=code).stdout == ""


def test_an_address_counts_on_a_child_but_not_if_link_local(mixed):
    set_addresses(mixed, ("ib0", "fe80::202:c903:0:11/64"), ("ib0", "169.254.0.7/16"))
    mixed.run("wait", "ib0", "--address", "--timeout=0", code=1)
    set_addresses(mixed, ("ib0.8001", "10.2.0.7/16"))
    result = mixed.json("wait", "ib0", "--address")
    assert (result["ready"], result["ports"]) == (True, [{"device": "mlx4_0", "port": 1}])


@pytest.mark.parametrize("files, cause", [
    (dict(state="2: INIT"), "no subnet manager"),
    (dict(state="1: DOWN", phys_state="2: Polling"), "nothing answers on the cable"),
    (dict(state="1: DOWN", phys_state="3: Disabled"), "ibportstate"),
    (dict(state="1: DOWN", link_layer="Ethernet"), "ib0 is down or has no carrier"),
    (dict(state=""), "no readable state"),
])
def test_a_timeout_says_what_it_saw(host, files, cause):
    add_infiniband(host, "mlx5_0", "ib0")
    set_port(host, "mlx5_0", **files)
    started = time.monotonic()
    error = host.run("wait", "--timeout", "0.2", code=1).stderr
    assert time.monotonic() - started >= 0.2
    assert "timed out after 0.2 s" in error and "mlx5_0:1" in error and cause in error


def test_wait_holds_through_no_device_and_init(host):
    assert "no RDMA device" in host.run("wait", "--timeout=0", code=1).stderr
    directory = host.add_device("mlx5_0")
    set_port(host, "mlx5_0", state="2: INIT")
    remove(host, "sys/class/infiniband")
    with subprocess.Popen([BINARY, "--root", host.root, "wait", "mlx5_0"]) as waiter:
        with pytest.raises(subprocess.TimeoutExpired):
            waiter.wait(0.4)
        host.link("sys/class/infiniband/mlx5_0", directory)
        with pytest.raises(subprocess.TimeoutExpired):
            waiter.wait(0.4)
        set_port(host, "mlx5_0", state="4: ACTIVE")
        assert waiter.wait(60) == 0


def test_a_child_or_vlan_does_not_borrow_from_its_parent(mixed):
    set_addresses(mixed, ("ib0", "10.2.0.7/16"))
    set_link(mixed, "ib0.8001", pkey="0x8001")
    add_link(mixed, "eth0.100", lowers=["eth0"])
    for link in ["ib0.8001", "eth0.100"]:
        assert f"{link} has no IP address" in mixed.run("wait", link, "--address", "--timeout=0", code=1).stderr
        assert mixed.run("find", link, "--print", "ip", code=1).stdout == ""
    assert mixed.run("find", "eth0.100", "--print", "gid-index", code=1).stdout == ""
    set_addresses(mixed, ("ib0", "10.2.0.7/16"), ("ib0.8001", "10.3.0.7/16"))
    assert [found(mixed, each, "--print", "ip,pkey-index") for each in ["ib0", "ib0.8001", "10.3.0.7"]] == [
        "10.2.0.7 0", "10.3.0.7 3", "10.3.0.7 3"]


def test_every_member_of_a_roce_bond_leads_to_its_device(host):
    add_roce(host, "mlx5_bond_0", "eth0")
    add_link(host, "eth1")
    add_link(host, "bond0", lowers=["eth0", "eth1"], **{"bonding/slaves": "eth0 eth1"})
    set_port(host, "mlx5_bond_0", **{"gid_attrs/ndevs/0": "bond0"})
    assert [found(host, link) for link in ["eth0", "eth1", "bond0"]] == ["mlx5_bond_0:1"] * 3
