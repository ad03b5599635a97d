"""Most reads of a port's files are commands to its firmware. Only the ports that a question is about get them."""
import re

import pytest
from adapters import add_infiniband, add_roce, make_sample, set_link, set_port
from conftest import system_calls

QUERIES = "state|phys_state|rate|lid|sm_lid|cap_mask"


def port_files_read(host, devices, *arguments, files=".*", code=0):
    """The files that a command opens or looks for in the ports of some devices."""
    calls = system_calls(host.root, *arguments, code=code)
    return [call for call in calls if re.search(rf'infiniband/({devices})/ports/\d+/({files})"', call)]


@pytest.mark.tools
@pytest.mark.parametrize("command", [
    "check", "check --format=prometheus", "check @rails", "wait --timeout=0", "find roce,active",
])
def test_representors_cost_a_few_reads_for_each_device(host, command):
    make_sample("switchdev-tray", host.root)
    host.configure("[group rails]\nports = 0000:03:00.2 0002:03:00.2 uplink2 mlx5_3")
    representors = 4 * 72
    assert 0 < len(port_files_read(host, "mlx5_[0-3]", *command.split())) < representors
    assert len(port_files_read(host, "mlx5_[0-3]", *command.split(), files=QUERIES)) < representors / 4


def test_a_devices_representors_are_one_series(host):
    make_sample("switchdev-tray", host.root)
    metrics = host.run("check", "--format=prometheus").stdout.splitlines()
    assert [line for line in metrics if 'device="mlx5_0"' in line] == [
        'rdma_stack_representors{device="mlx5_0",pci_address="0000:03:00.0",firmware="40.46.1006"} 72']


def test_representors_are_judged_when_they_are_asked_for(host):
    make_sample("switchdev-tray", host.root)
    assert host.json("check", "mlx5_0:2,role=representor")["findings"] == []
    assert [(f["id"], f["port"]) for f in host.json("check", "mlx5_0:9,role=representor", code=1)["findings"]] == [
        ("port-down", 9)]


@pytest.mark.tools
@pytest.mark.parametrize("arguments", ["", "infiniband", "infiniband,active", "active", "mlx5_7", "roce", "--all"])
def test_wait_does_not_poll_an_unplugged_ethernet_port(host, arguments):
    add_infiniband(host, "mlx5_0", "ib0")
    set_port(host, "mlx5_0", state="2: INIT")
    add_roce(host, "irdma0", "eth0")
    set_port(host, "irdma0", state="1: DOWN")
    set_link(host, "eth0", carrier=0)
    command = ["wait", "--timeout=0", *arguments.split()]
    assert port_files_read(host, "irdma0", *command, code=1)
    assert port_files_read(host, "irdma0", *command, files=QUERIES, code=1) == []
