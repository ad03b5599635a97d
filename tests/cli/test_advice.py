"""The cause and the next step fit the kind of device."""
import pytest
from adapters import MODULES, add_infiniband, add_roce, put, remove, set_addresses, set_link, set_modules, set_port


def add_virtual_function(host, add, link):
    parent = add_infiniband(host, "parent", "ib0")
    host.link(f"{add(host, 'vf', link)}/physfn", parent)


def advice(host, selector):
    finding, = host.json("check", selector, code=1)["findings"]
    assert finding["advice"] in host.run("wait", selector, "--timeout=0", code=1).stderr
    return finding["advice"]


@pytest.mark.parametrize("files, words", [
    (dict(state="1: DOWN", phys_state="5: LinkUp"), ["link policy", "port_guid", "subnet manager"]),
    (dict(state="1: DOWN", phys_state="2: Polling"), ["physical function", "link policy"]),
    (dict(state="1: DOWN", phys_state="3: Disabled"), ["physical function", "link policy"]),
    (dict(state="2: INIT"), ["port_guid", "virtualization"]),
])
def test_a_virtual_function_has_no_cable(host, files, words):
    add_virtual_function(host, add_infiniband, "ib1")
    set_port(host, "vf", **files)
    assert [word for word in [*words, "cable"] if word in advice(host, "vf")] == words


def test_nor_has_one_on_ethernet(host):
    add_virtual_function(host, add_roce, "eth0")
    set_port(host, "vf", state="1: DOWN")
    set_link(host, "eth0", carrier=0)
    assert "link policy" in advice(host, "vf") and "cable" not in advice(host, "vf")


def test_in_a_virtual_machine_the_physical_state_tells(host):
    add_infiniband(host, "mlx5_0", "ib0")
    set_port(host, "mlx5_0", state="1: DOWN")
    assert "link policy" in advice(host, "mlx5_0")


@pytest.mark.parametrize("vendor, code, driver_is_loaded, named", [
    ("0x15b3", "0x020000", True, True), ("0x15b3", "0x020000", False, False), ("0x15b3", "0x080100", True, False),
    ("0x8086", "0x020000", True, False),
])
def test_a_failed_probe_is_named(host, vendor, code, driver_is_loaded, named):
    add_roce(host, "other", "eth0", pci="0000:3b:00.0")
    set_modules(host, MODULES + ["mlx5_core"] * driver_is_loaded)
    host.bind("0000:3b:00.1", "none")
    remove(host, "sys/bus/pci/devices/0000:3b:00.1/driver")
    put(host, "sys/bus/pci/devices/0000:3b:00.1", vendor=vendor, **{"class": code})
    findings = host.json("check")["findings"]
    assert [(f["id"], f["severity"]) for f in findings] == [("hardware-without-device", "warning")] * named
    assert all("3b:00.1" in f["message"] and "mlx5_core is loaded" in f["message"] for f in findings)
    host.run("wait", "--timeout=0")


def test_a_link_local_address_is_an_address(host):
    add_infiniband(host, "mlx5_0", "ib0")
    wait = ["wait", "ib0", "--address", "--timeout=0"]
    assert "ib0 has no IP address" in host.run(*wait, code=1).stderr
    set_addresses(host, ("ib0", "fe80::202:c903:0:11/64"), ("ib0", "169.254.0.7/16"))
    assert "ib0 has only a link-local address, 169.254.0.7" in host.run(*wait, code=1).stderr
