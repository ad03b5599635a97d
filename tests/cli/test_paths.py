"""The way to the port: the PCIe links and bridges above the adapter, the MTU, and an XDR port's planes."""
import struct

import pytest
from adapters import SHAPES, add_link, make_sample, put, remove, set_link, set_port

# On the HGX node: the root port, the switch's two ports, and the adapter of rail 0.
ROOT_PORT, UPSTREAM, DOWNSTREAM, ADAPTER = "0000:15:01.0", "0000:16:00.0", "0000:17:00.0", "0000:18:00.0"
GEN4 = "16.0 GT/s PCIe"


@pytest.fixture
def hgx(host):
    make_sample("hgx", host.root)
    return host


def set_pci(host, address, **files):
    put(host, f"sys/bus/pci/devices/{address}", **files)


def declare(host, line, ports=ADAPTER):
    host.configure(f"[group rails]\nports = {ports}\n{line}\n")


def found(host):
    return [(f["id"], f["severity"], f["message"].split("): ")[-1]) for f in host.json("check", code=None)["findings"]]


@pytest.mark.parametrize("fault, seen", [({"current_link_speed": GEN4}, "x16 at 16 GT/s"),
                                         ({"current_link_width": 4}, "x4 at 32 GT/s")])
def test_a_degraded_uplink_of_the_switch(hgx, fault, seen):
    set_pci(hgx, UPSTREAM, **fault)
    link = f"the PCIe link above bridge {UPSTREAM} is {seen}"
    degraded = [("pcie-degraded", "warning", f"{link}, but both of its ends can do x16 at 32 GT/s")]
    assert found(hgx) == degraded
    declare(hgx, "pcie = 32GT/s x16")
    assert found(hgx) == [("expected-pcie", "error", f"{link}; expected x16 at 32 GT/s")]
    declare(hgx, "pcie = 16GT/s x8")
    assert found(hgx) == degraded
    hgx.configure(hgx.run("config", "--from-host").stdout)
    hgx.run("check")


def test_a_gen5_card_with_its_own_switch_in_a_gen4_slot_is_sound(hgx):
    set_pci(hgx, ROOT_PORT, current_link_speed=GEN4, max_link_speed=GEN4)
    set_pci(hgx, UPSTREAM, current_link_speed=GEN4)
    assert found(hgx) == []
    declare(hgx, "pcie = 32GT/s x16")
    assert found(hgx) == []


def test_only_a_real_link_with_two_readable_ends_counts(hgx):
    set_pci(hgx, DOWNSTREAM, current_link_width=1)
    assert found(hgx) == []
    set_pci(hgx, UPSTREAM, current_link_width=1)
    set_pci(hgx, ROOT_PORT, max_link_speed="Unknown")
    assert found(hgx) == []


def test_the_weakest_of_two_switches_is_named(host):
    sample = make_sample("cloud-vm", host.root)
    bridge = ("0x1000", "0x060400", "pcieport")
    inner = sample.function(sample.switch(0, 0x10, 0, 1)[0], "0000:13:00.0", bridge, 0)
    slot = sample.function(inner, "0000:14:00.0", bridge, 0)
    sample.infiniband(sample.function(slot, "0000:15:00.0", ("0x15b3", "0x020700", "mlx5_core"), 0), "mlx5_9", "ib9",
                      ("MT_1", "1.0"), "400 Gb/sec (4X NDR)")
    for weakest, other in [("0000:11:00.0", "0000:13:00.0"), ("0000:13:00.0", "0000:11:00.0")]:
        set_pci(host, weakest, current_link_width=4)
        set_pci(host, other, current_link_width=8)
        assert [f"bridge {weakest} is x4" in message for _, _, message in found(host)] == [True]


def config_space(control=None, size=4096):
    """Error reporting comes first, then ACS if it has a control word."""
    space = bytearray(4096)
    struct.pack_into("<I", space, 0, 0xc0301000)
    struct.pack_into("<I", space, 0x100, 0x00010001 | (0 if control is None else 0x148 << 20))
    struct.pack_into("<IHH", space, 0x148, 0x0001000d, 0x5f, control or 0)
    return bytes(space[:size])


def set_bridges(host, *spaces):
    for address, space in zip([ROOT_PORT, UPSTREAM, DOWNSTREAM], spaces):
        host.write(f"sys/bus/pci/devices/{address}/config", space)


def test_acs(hgx):
    set_bridges(hgx, config_space(0x1d), config_space(), config_space(0x08))
    assert found(hgx) == []
    declare(hgx, "acs = Off")
    assert found(hgx) == [
        ("expected-acs", "error", f"ACS redirects peer traffic at bridge {ROOT_PORT}, {DOWNSTREAM}; expected off")]
    set_bridges(hgx, config_space(0x13), config_space(size=256), config_space(0))
    assert found(hgx) == []


def test_acs_that_cannot_be_read_does_not_pass(hgx):
    declare(hgx, "acs = off")
    set_bridges(hgx, *[config_space(size=64)] * 3)
    assert found(hgx) == [("cannot-check", "warning", "it is unknown whether ACS is off: only root can read it")]
    set_bridges(hgx, b"\xff" * 4096, config_space(), config_space())
    remove(hgx, f"sys/bus/pci/devices/{UPSTREAM}/config")
    assert found(hgx) == [("expected-acs", "error", f"ACS is unknown at bridge {ROOT_PORT}, {UPSTREAM}; expected off")]


def test_a_list_of_capabilities_that_loops(hgx):
    declare(hgx, "acs = off")
    space = bytearray(config_space())
    struct.pack_into("<I", space, 0x100, 0x10010001)
    set_bridges(hgx, *[bytes(space)] * 3)
    assert found(hgx) == []


def test_one_rail_with_a_small_mtu(hgx):
    declare(hgx, "mtu = 4200", "roce")
    assert found(hgx) == []
    set_link(hgx, "front1", mtu=1500)
    assert found(hgx) == [("expected-mtu", "error", "the MTU of front1 is 1500; expected at least 4200")]
    assert "Ethernet MTU 1500" in " ".join(hgx.run("status", "--verbose", "front1").stdout.split())
    set_link(hgx, "front1", mtu="")
    assert found(hgx) == [("expected-mtu", "error", "the MTU of front1 is unknown; expected at least 4200")]


def test_the_mtu_is_that_of_the_interface_that_the_entry_names(hgx):
    add_link(hgx, "front0.5", lowers=["front0"], mtu=1500)
    hgx.configure("[group vlan]\nports = front0.5\nmtu = 4200\n[group plain]\nports = front0\nmtu = 9000")
    assert [(f["group"], f["message"].split("): ")[1]) for f in hgx.json("check", code=1)["findings"]] == [
        ("vlan", "the MTU of front0.5 is 1500; expected at least 4200")]


@pytest.mark.parametrize("line, cause", [("mtu = 9k", "expected a number of bytes"), ("mtu = 0", "expected a number"),
                                         ("acs = on", "acs can only be declared off"), ("acs =", "expected off")])
def test_a_bad_value(host, line, cause):
    declare(host, line)
    assert f"rdma-stack.conf:3: {cause}" in host.run("config", code=2).stderr


def test_a_lost_plane(host):
    make_sample("xdr-tray", host.root)
    set_port(host, "smi2", 3, state="1: DOWN")
    lost = "the port has lost 1 of its 4 planes: smi2:3 is down"
    assert found(host) == [("plane-down", "warning", lost)]
    declare(host, "", "infiniband")
    assert found(host) == [("plane-down", "error", lost)]
    assert [f["device"] for f in host.json("check", code=1)["findings"]] == ["mlx5_2"]
    set_port(host, "smi2", 3, state="junk")
    assert found(host) == [("cannot-check", "warning", "the state of these planes cannot be read: smi2:3")]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_healthy_host_passes_its_draft_before_and_after_a_sample(host, shape):
    make_sample(shape, host.root)
    draft = host.run("config", "--from-host").stdout
    assert "\nlimits = " in draft
    host.configure(draft)
    host.run("check", "--strict")
    host.run("sample")
    host.run("check", "--strict")


def test_a_draft_of_0_2_0_passes_where_its_entries_now_find_uplinks_too(host):
    make_sample("bluefield", host.root)
    declare(host, "rate = 200\npcie = 32GT/s x16\nlimits = link_downed:2 symbol_error:100", "0000:03:00.0 0000:03:00.1")
    assert found(host) == []
    set_port(host, "mlx5_2", **{"counters/link_downed": 3})
    assert found(host) == [("counter-limit", "error", "link_downed is 3; expected at most 2")]
    declare(host, "limits = symbol_error:100", "p0")
    assert [finding[:2] for finding in found(host)] == [("counter-limit", "error")]


def test_what_the_draft_declares_and_what_it_only_offers(hgx):
    set_link(hgx, "front0", carrier_down_count=1)
    set_link(hgx, "front1", mtu=4200, carrier_down_count=1)
    for device in ["mlx5_8", "mlx5_9"]:
        hgx.write(f"sys/class/infiniband/{device}/tc/1/traffic_class", "Global tclass=106\n")
    infiniband, roce = [set(text.splitlines()) for text in hgx.run("config", "--from-host").stdout.split("[group ")[1:]]
    assert {"mtu = 4092", "limits = link_downed:3/1h symbol_error:120/1h", "#acs = off"} <= infiniband
    assert {"mtu = 4200", "limits = symbol_error:120/1h", "#limits = link_downed:3/1h symbol_error:120/1h",
            "#traffic-class = 106"} <= roce
    assert "traffic-class 106" in " ".join(hgx.run("status", "--verbose", "mlx5_8").stdout.split())
    set_port(hgx, "mlx5_3", **{"counters/symbol_error": "N/A (no PMA)"})
    assert "\nlimits = link_downed:3/1h\n" in hgx.run("config", "--from-host").stdout
