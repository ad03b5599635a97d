"""Bonds, pods and containers: a job gets only ports that it can use, with their true rates."""
import pytest
from adapters import ZERO_GID, add_infiniband, add_link, add_roce, remove, set_addresses, set_gid, set_link, set_port

V4 = "0000:0000:0000:0000:0000:ffff:"


def found(host, *arguments):
    return " ".join(host.run("find", *arguments).stdout.splitlines())


def add_bond(host, members, **files):
    add_link(host, "bond0", lowers=members, **{"bonding/slaves": " ".join(members), **files})
    for member in members:
        host.link(f"sys/class/net/{member}/master", "sys/class/net/bond0")
    set_addresses(host, ("bond0", "192.0.2.7/24"))


def make_active(host, number):
    """As the kernel does: both ports have the bond's default GIDs, and only the active one has its address."""
    set_link(host, "bond0", **{"bonding/active_slave": f"eth{number}"})
    for each in range(2):
        set_port(host, f"mlx5_{each}", **{f"gid_attrs/ndevs/{slot}": "bond0" for slot in range(2)},
                 **{"gids/3": ZERO_GID})
    set_gid(host, f"mlx5_{number}", 3, V4 + "c000:0207", link="bond0")


@pytest.fixture
def two_cards(host):
    for number in range(2):
        add_roce(host, f"mlx5_{number}", f"eth{number}")
        set_link(host, f"eth{number}", speed=100000)
    add_bond(host, ["eth0", "eth1"], speed=100000)
    make_active(host, 1)
    return host


@pytest.fixture
def one_card(host):
    """The driver has bonded the card's two functions into one device."""
    add_roce(host, "mlx5_bond_0", "eth0", pci="0000:3b:00.0")
    host.bind("0000:3b:00.1", "example")
    add_link(host, "eth1", "sys/devices/pci0000:00/0000:3b:00.1", speed=100000)
    set_link(host, "eth0", speed=100000)
    add_bond(host, ["eth0", "eth1"], speed=200000)
    set_port(host, "mlx5_bond_0", **{"gid_attrs/ndevs/0": "bond0", "gid_attrs/ndevs/1": "bond0"})
    set_gid(host, "mlx5_bond_0", 3, V4 + "c000:0207", link="bond0")
    return host


@pytest.mark.parametrize("active", range(2))
def test_a_bond_over_two_cards_gives_its_active_port(two_cards, active):
    make_active(two_cards, active)
    for selector in ["192.0.2.7", "bond0", "roce,active", f"eth{active}"]:
        assert found(two_cards, selector, "--print", "device,gid-index") == f"mlx5_{active} 3"
    for selector in [f"eth{1 - active}", f"mlx5_{1 - active}"]:
        assert f"mlx5_{1 - active}:1 is the standby of bond0" in two_cards.run("find", selector, code=1).stderr
    assert [device["name"] for device in two_cards.json("status", "bond0")["devices"]] == ["mlx5_0", "mlx5_1"]


def test_check_does_not_blame_the_standby(two_cards):
    assert two_cards.json("check", "bond0")["findings"] == []
    set_port(two_cards, "mlx5_1", **{"gids/3": ZERO_GID})
    assert [(f["id"], f["device"]) for f in two_cards.json("check", "bond0")["findings"]] == [("gid-missing", "mlx5_1")]


@pytest.mark.parametrize("claimed", ["1: DOWN", "4: ACTIVE"])
def test_all_commands_agree_that_an_unplugged_member_is_down(two_cards, claimed):
    set_link(two_cards, "eth0", carrier=0)
    set_port(two_cards, "mlx5_0", state=claimed)
    two_cards.configure("[group storage]\nports = bond0")
    assert "is down: eth0 is down or has no carrier" in two_cards.run("check", code=1).stdout
    assert "is down: eth0 is down or has no carrier" in two_cards.run("wait", "--timeout=0", code=1).stderr
    assert two_cards.json("status", "mlx5_0")["devices"][0]["ports"][0]["state"] == "down"


def test_a_group_is_whole_with_a_standby_in_it(two_cards):
    two_cards.configure("[group storage]\nports = mlx5_0 mlx5_1\ncount = 2")
    assert found(two_cards, "--each", "@storage,active") == "mlx5_1:1"
    two_cards.run("find", "--each", "mlx5_0", "mlx5_1", code=1)


def test_a_hardware_bond_has_no_standby(one_card):
    set_link(one_card, "bond0", **{"bonding/active_slave": "eth1"})
    assert [found(one_card, each) for each in ["192.0.2.7", "eth0", "eth1"]] == ["mlx5_bond_0:1"] * 3


def test_a_port_is_the_standby_of_a_card_without_rdma(one_card):
    remove(one_card, "sys/devices/pci0000:00/0000:3b:00.1/driver")
    one_card.link("sys/devices/pci0000:00/0000:3b:00.1/driver", "sys/bus/pci/drivers/igb")
    set_link(one_card, "bond0", **{"bonding/active_slave": "eth1"})
    assert "is the standby of bond0" in one_card.run("find", "roce", code=1).stderr


def test_the_standby_of_an_ipoib_bond_still_serves_verbs(host):
    for number in range(2):
        add_infiniband(host, f"mlx5_{number}", f"ib{number}")
    add_bond(host, ["ib0", "ib1"], type=32, **{"bonding/active_slave": "ib1"})
    assert [found(host, each) for each in ["192.0.2.7", "bond0", "ib0", "infiniband"]] == [
        "mlx5_1:1", "mlx5_1:1", "mlx5_0:1", "mlx5_0:1 mlx5_1:1"]
    host.run("find", "netdev!=bond0", code=1)


def test_a_pod_finds_its_ports_by_its_own_interfaces(host):
    for number in range(2):
        function = add_roce(host, f"mlx5_{number}", f"eth{number}")
        remove(host, f"sys/class/net/eth{number}")
        remove(host, f"{function}/net")
        remove(host, f"sys/class/infiniband/mlx5_{number}/ports/1/gid_attrs")
        set_port(host, f"mlx5_{number}", **{f"gids/{slot}": ZERO_GID for slot in range(4)})
    for device, first, link, address in [("mlx5_0", 4, "net1", "0a01:0007"), ("mlx5_0", 6, "net2", "0a02:0007"),
                                         ("mlx5_1", 4, "net3", "0a03:0007")]:
        add_link(host, link, mtu=4200 + first, speed=400000)
        set_gid(host, device, first, V4 + address, "IB/RoCE v1", link)
        set_gid(host, device, first + 1, V4 + address, link=link)
    add_link(host, "eth0")
    set_addresses(host, ("net2", "10.2.0.7/16"))
    assert [found(host, link, "--print", "device,gid-index,netdev,mtu,rate") for link in ["net1", "net2", "net3"]] == [
        "mlx5_0 5 net1 4204 400", "mlx5_0 7 net2 4206 400", "mlx5_1 5 net3 4204 400"]
    assert found(host, "net2", "--print", "ip") == "10.2.0.7"
    host.run("wait", "net2", "--address", "--timeout=0")
    host.run("find", "eth0", code=1)


@pytest.fixture
def container(host):
    """It sees four adapters, and was given two."""
    for number in range(4):
        add_infiniband(host, f"mlx5_{number}", f"ib{number}")
        host.write(f"sys/class/infiniband_verbs/uverbs{number}/ibdev", f"mlx5_{number}\n")
    for file in ["uverbs0", "uverbs2", "rdma_cm"]:
        host.write(f"dev/infiniband/{file}", "")
    return host


def test_a_container_gets_only_the_devices_that_it_can_open(container):
    assert found(container, "--each", "infiniband,active") == "mlx5_0:1 mlx5_2:1"
    assert "/dev/infiniband/uverbs1 is missing" in container.run("find", "ib1", code=1).stderr
    assert len(container.json("status")["devices"]) == 4


def test_a_missing_device_file_is_an_error_only_where_the_port_is_wanted(container):
    def findings(*selectors, code):
        result = container.json("check", *selectors, code=code)
        return [(f["id"], f["severity"], f["device"]) for f in result["findings"]]

    assert findings(code=0) == [("device-file-missing", "warning", device) for device in ["mlx5_1", "mlx5_3"]]
    assert findings("ib0", code=0) == []
    assert findings("ib1", code=1) == [("device-file-missing", "error", "mlx5_1")]
    container.configure("[group compute]\nports = ib0 ib3")
    assert findings(code=1)[0] == ("device-file-missing", "error", "mlx5_3")


@pytest.mark.parametrize("group", ["ports = ib0 ib1", "ports = infiniband\ncount = 4"])
def test_a_job_does_not_start_on_part_of_its_group(container, group):
    container.configure(f"[group compute]\n{group}")
    assert container.run("find", "--each", "@compute", code=1).stdout == ""


@pytest.mark.parametrize("gone", [["dev"], ["dev/infiniband/uverbs0", "dev/infiniband/uverbs2"]])
def test_a_monitoring_pod_is_not_judged_by_its_device_files(container, gone):
    for path in gone:
        remove(container, path)
    assert len(found(container, "infiniband").split()) == 4
    assert container.json("check")["findings"] == []


@pytest.mark.parametrize("node_type", ["1: CA", "4: RNIC"])
def test_the_rate_is_the_interfaces_speed(host, node_type):
    add_roce(host, "bnxt_re0", "eth0", node_type=node_type)
    set_link(host, "eth0", speed=400000)
    assert found(host, "rate=400", "--print", "rate") == "400"
    host.run("find", "rate=100", code=1)
    assert " 400 Gb/s " in host.run("status").stdout
    port = host.json("status")["devices"][0]["ports"][0]
    assert (port["rate_gbps"], port["width"], port["speed"]) == (400, None, None)
    assert "\nrate = 400\n" in host.run("config", "--from-host").stdout
    host.configure("[group compute]\nports = bnxt_re0\nrate = 400")
    assert "} 400\n" in host.run("check", "--format=prometheus").stdout
    set_link(host, "eth0", speed=50000)
    assert "the rate is 50 Gb/s; expected 400" in host.run("check", code=1).stdout


@pytest.mark.parametrize("speed", [-1, 4294967295, 65535, 0, "", "fast"])
def test_an_unknown_speed_leaves_the_ports_own_rate(host, speed):
    add_roce(host, "rxe0", "eth0")
    set_link(host, "eth0", speed=speed)
    assert found(host, "rxe0", "--print", "rate") == "100"


def test_a_hardware_bond_has_the_rate_of_its_links_together(one_card):
    assert found(one_card, "roce", "--print", "rate") == "200"
    remove(one_card, "sys/class/net/bond0/speed")
    assert found(one_card, "roce", "--print", "rate") == "200"
    set_link(one_card, "eth0", carrier=0)
    assert found(one_card, "roce", "--print", "rate") == "100"


def test_a_single_link_is_not_slow_beside_a_bond(one_card):
    add_roce(one_card, "mlx5_2", "eth2")
    assert one_card.json("check")["findings"] == []


def test_a_bond_over_two_cards_leaves_each_port_its_own_rate(two_cards):
    set_link(two_cards, "bond0", speed=125000, **{"bonding/active_slave": ""})
    set_link(two_cards, "eth0", speed=25000)
    assert found(two_cards, "bond0", "--print", "device,rate") == "mlx5_0 25 mlx5_1 100"


def test_lids_and_the_new_fields(host):
    add_infiniband(host, "mlx4_0", "ib0", "ib1")
    add_roce(host, "irdma0", "eth0")
    set_port(host, "irdma0", lid="0x11")
    set_port(host, "mlx4_0", 2, lid="0x20", lid_mask_count=2, rate="2.5 Gb/sec (1X SDR)")
    set_link(host, "eth0", mtu=9000)
    add_link(host, "eth0.5", lowers=["eth0"], mtu=4200)
    expected = {"lid=17": "mlx4_0:1", "lid=0x11": "mlx4_0:1", "lid=35": "mlx4_0:2", "infiniband,lid!=17": "mlx4_0:2"}
    assert {selector: found(host, selector) for selector in expected} == expected
    for selector in ["lid=18", "lid=31", "lid=36"]:
        host.run("find", selector, code=1)
    assert host.json("find", "ib1", "--print", "rate,firmware,mtu")["ports"] == [
        {"device": "mlx4_0", "port": 2, "rate": 2.5, "firmware": "20.39.1002", "mtu": 2044}]
    assert found(host, "mlx4_0", "--print", "firmware") == "20.39.1002"
    assert [found(host, each, "--print", "mtu") for each in ["irdma0", "eth0.5"]] == ["9000", "4200"]
    set_port(host, "mlx4_0", state="1: DOWN")
    assert "has no rate" in host.run("find", "ib0", "--print", "rate", code=1).stderr
