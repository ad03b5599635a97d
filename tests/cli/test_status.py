import fcntl
import json
import os
import random
import re

import pytest
from adapters import (ZERO_GID, add_infiniband, add_ipoib_child, add_roce, remove, set_device, set_function, set_gid,
                      set_port)


def rows(host, *arguments):
    return [re.split("  +", line, maxsplit=6) for line in host.run("status", *arguments).stdout.splitlines()[1:]]


def test_json_has_every_field(host):
    add_infiniband(host, "mlx5_0", "ib0", pci="0000:3b:00.0", driver="mlx5_core")
    set_device(host, "mlx5_0", sys_image_guid="0002:c903:0000:0001")
    set_port(host, "mlx5_0", **{"pkeys/2": "0x8000", "pkeys/10": "0x0005"})
    set_function(host, "mlx5_0", current_link_width=8)
    before = host.snapshot()
    of_the_host = {"hostname": "node07", "kernel_release": None, "restart_pending": False, "namespace_mode": None}
    assert host.json("status") == {"version": 1, **of_the_host, "groups": [], "devices": [{
        "parent_pci_address": None, "driver_version": None, "serial_number": None,
        "name": "mlx5_0", "description": "node07 mlx5_0", "description_reason": "ours",
        "wanted_description": "node07 mlx5_0", "node_guid": "0x0002c90300000010",
        "system_image_guid": "0x0002c90300000001",
        "driver": "mlx5_core", "firmware": "20.39.1002", "board_id": "MT_0000000223", "pci_address": "0000:3b:00.0",
        "numa_node": 0, "pcie_speed_gts": 16, "pcie_width": 8, "pcie_max_speed_gts": 16, "pcie_max_width": 16,
        "netdevs": [], "ports": [{
            "role": "data", "groups": [], "ipoib_mode": "datagram", "ipoib_mtu": 2044, "counters": {},
            "number": 1, "state": "active", "physical_state": "link_up", "link_layer": "InfiniBand",
            "protocol": "infiniband", "rate_gbps": 100, "width": 4, "speed": "EDR", "netdev": "ib0",
            "port_guid": "0x0002c90300000011", "lid": 17, "sm_lid": 1, "active_mtu": None, "max_mtu": None,
            "gids": [{"index": 0, "gid": "fe80:0000:0000:0000:0002:c903:0000:0011", "type": "ib", "netdev": None}],
            "pkeys": [{"index": 0, "pkey": "0xffff", "membership": "full"},
                      {"index": 10, "pkey": "0x0005", "membership": "limited"}]}]}]}
    assert host.snapshot() == before


def test_the_permissive_lid_is_none(host):
    add_infiniband(host, "mlx5_0", "ib0")
    set_port(host, "mlx5_0", state="2: INIT", lid="0xffff", sm_lid="0xffff")
    port = host.json("status")["devices"][0]["ports"][0]
    assert (port["lid"], port["sm_lid"]) == (None, None)
    assert host.run("find", "ib0", "--print", "lid", code=1).stdout == ""


def test_an_ethernet_port_has_no_lid_whatever_irdma_says(host):
    add_roce(host, "irdma0", "eth0")
    set_port(host, "irdma0", lid="0x1")
    assert host.json("status")["devices"][0]["ports"][0]["lid"] == 0
    host.run("find", "eth0", "--print", "lid", code=1)


def test_verbose_labels_the_guids_apart_and_lists_gids_past_a_gap(host):
    add_roce(host, "mlx5_0", "eth0")
    set_port(host, "mlx5_0", **{"gids/2": ZERO_GID})
    set_gid(host, "mlx5_0", 3, "0000:0000:0000:0000:0000:ffff:c000:0207")
    text = re.sub(" +", " ", host.run("status", "--verbose").stdout)
    for line in ["Node GUID 0x0002c90300000010", "Port GUID 0x0202c9fffe000001", "P_Key 0 0xffff full member",
                 "GID 3 0000:0000:0000:0000:0000:ffff:c000:0207 roce-v2 eth0 192.0.2.7"]:
        assert f" {line}\n" in text
    assert "GID 2" not in text


def test_a_row_for_each_port_that_matches(host):
    add_infiniband(host, "mlx4_10", "ib0", "ib1")
    add_roce(host, "mlx4_9", "eth0")
    set_port(host, "mlx4_10", 2, state="1: DOWN", rate="10 Gb/sec (4X)")
    assert rows(host) == [["mlx4_9:1", "active", "100 Gb/s", "roce", "eth0", "ours", "node07 mlx4_9"],
                          ["mlx4_10:1", "active", "100 Gb/s", "infiniband", "ib0", "ours", "node07 mlx4_10"],
                          ["mlx4_10:2", "down", "-", "infiniband", "ib1", "ours", "node07 mlx4_10"]]
    assert rows(host, "ib1") == rows(host)[2:]
    assert host.run().stdout == host.run("status").stdout
    assert "mlx4_9:1" in host.run("status", "absent", code=1).stderr


def test_no_hardware_is_no_failure(host):
    assert "no RDMA device" in host.run("status").stderr
    assert host.json("status")["devices"] == []


def test_why_each_description_reads_as_it_does(host):
    for name, text in dict(a="node07 a", b="node07 storage", c="vendor", d="vendor").items():
        host.add_device(name, text=text)
    host.configure("[device d]\nmanage = no")
    assert [row[5] for row in rows(host)] == ["ours", "override", "pending", "unmanaged"]
    host.set_hostname("localhost")
    assert rows(host, "c")[0][5:] == ["waiting", "vendor"]
    assert "waiting for a host name" in host.run("status", "c", "--verbose").stdout


def test_a_bad_configuration_is_named_and_the_rows_still_come(host):
    host.add_device("mlx5_0")
    host.configure("[description]\nfromat = %h")
    result = host.run("status", code=2)
    assert "mlx5_0:1" in result.stdout and "rdma-stack.conf:2" in result.stderr


def test_a_restart_is_pending_unless_another_process_is_at_it(host):
    host.add_device("mlx5_0")
    host.write("run/rdma-stack/restart.json", "{}")
    assert "restart is pending" in host.run("status").stderr
    assert host.json("status")["restart_pending"]
    with open(host.root / "run/rdma-stack/restart.lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        assert host.run("status").stderr == ""


@pytest.mark.parametrize("text", ["h" * 52 + " ibp59s0f0", "\x01" * 54 + "ibp59s0f0"])
def test_rows_fit_100_columns_and_keep_both_ends(host, text):
    add_infiniband(host, "ibp59s0f0", "ibp59s0f0v12345")
    host.set_text("ibp59s0f0", text)
    row = host.run("status").stdout.splitlines()[1]
    assert len(row) == 100 and "..." in row and row.endswith("ibp59s0f0")
    assert host.json("status")["devices"][0]["description"] == text


def test_control_characters_are_escaped_everywhere(host):
    add_infiniband(host, "dev\x1b", "ib\x07")
    host.write("sys/class/infiniband/dev\x1b/node_desc", b"\x1b[2J\r\n\x9b\xff\x7f\n")
    set_device(host, "dev\x1b", fw_ver="1\x1b[0m")
    set_port(host, "dev\x1b", state="2: INIT")
    codes = {"status": 0, "status -v": 0, "status --json": 0, "status absent": 1, "check -v": 1, "check -q": 1,
             "check --json": 1, "check absent": 1, "check --format=prometheus": 1,
             "find port=1 --print device,netdev": 0, "wait --timeout=0": 1}
    for command, code in codes.items():
        result = host.run(*command.split(), code=code, text=False)
        assert re.fullmatch(b"[ -~\n]+", result.stdout + result.stderr), command
    assert r"\x1b[2J\x0d\x0a" in host.run("status").stdout


@pytest.mark.parametrize("content, rate, width", [
    ("10 Gb/sec (4X)", 10, 4), ("2.5 Gb/sec (1X SDR)\n\n", 2.5, 1), ("56 Gb/sec (4X FDR)\r\n", 56, 4),
    ("0 GB/sec", None, None), ("", None, None), ("fast\n", None, None), ("nan Gb/sec (4X)", None, None),
])
def test_rates(host, content, rate, width):
    host.add_device("mlx5_0")
    host.write("sys/class/infiniband/mlx5_0/ports/1/rate", content)
    port = host.json("status")["devices"][0]["ports"][0]
    assert (port["rate_gbps"], port["width"]) == (rate, width)


def test_what_cannot_be_read_is_unknown_and_no_device_is_lost(host):
    for name in ["no_ports", "odd", "zero"]:
        add_infiniband(host, name, guid="0000:0000:0000:0000")
    remove(host, "sys/class/infiniband/no_ports/ports")
    odd = host.root / "sys/class/infiniband/odd"
    set_function(host, "zero", numa_node=-1)
    for name in ["device", "node_desc", "ports/1/state", "ports/1/rate", "ports/1/lid"]:
        (odd / name).unlink()
    (odd / "device").symlink_to("device")
    (odd / "ports/1/state").mkdir()  # it opens, and reading fails, as with EINVAL
    os.mkfifo(odd / "ports/1/rate")
    (odd.parent / "dangling").symlink_to("../../devices/gone")
    (odd.parent / "loop").symlink_to("loop")

    assert [row[:2] for row in rows(host)] == [
        ["dangling", "-"], ["loop", "-"], ["no_ports", "-"], ["odd:1", "-"], ["zero:1", "active"]]
    assert rows(host, "no_ports")[0][5:] == ["ours", "node07 no_ports"]
    devices = {device["name"]: device for device in host.json("status")["devices"]}
    assert (devices["zero"]["node_guid"], devices["zero"]["numa_node"]) == (None, None)
    assert (devices["odd"]["description"], devices["odd"]["pci_address"]) == (None, None)
    assert [devices["odd"]["ports"][0][key] for key in ["state", "rate_gbps", "lid"]] == [None] * 3
    assert devices["dangling"]["ports"] == []


@pytest.mark.parametrize("seed", range(12))
def test_random_damage_loses_no_device(host, seed):
    add_infiniband(host, "mlx4_0", "ib0", "ib1")
    add_ipoib_child(host, "child", "ib0", 0x8001)
    add_roce(host, "mlx5_0", "eth0")
    chance = random.Random(seed)
    files = sorted(os.path.join(top, name) for top, _, names in os.walk(host.root / "sys/devices") for name in names)
    for file in chance.sample(files, len(files) // 3):
        os.unlink(file)
        content = chance.choice([None, "loop", b"", b"\n\n", b"-1", b"9" * 30, b"0x", b":", b"\0",
                                 chance.randbytes(5000)])
        if content == "loop":
            os.symlink(os.path.basename(file), file)
        elif content is not None:
            host.write(file, content)
    assert [device["name"] for device in host.json("status")["devices"]] == ["mlx4_0", "mlx5_0"]
    assert len(rows(host)) == 3
    checked = host.run("check", "--json", code=None)
    assert checked.returncode == any(each["severity"] == "error" for each in json.loads(checked.stdout)["findings"])
    found = host.run("find", "child", "pkey=ffff", "--print", "gid-index,pkey-index", "--json", code=None)
    ports = json.loads(found.stdout)["ports"]
    assert found.returncode == (not ports or any(None in port.values() for port in ports))
