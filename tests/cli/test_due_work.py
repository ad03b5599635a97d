"""What is due for a device, who does it, and what that costs, as far as files can show. The guest shows the rest."""
import os
import re
import subprocess
import time

import pytest
from adapters import add_roce
from conftest import BINARY, eventually

CLASS = "sys/class/infiniband/mlx5_0/tc/1/traffic_class"
TOS = "sys/kernel/config/rdma_cm/mlx5_0/ports/1/default_roce_tos"
DEVICE = "/devices/pci0000:00/0000:3b:00.0/infiniband/mlx5_0"


@pytest.fixture
def roce(host):
    add_roce(host, "mlx5_0", "eth0", pci="0000:3b:00.0")
    host.write(CLASS, "")
    return host


def read(host, path):
    return (host.root / path).read_text().strip()


def udev_environment(**event):
    return dict(os.environ, **{"ACTION": "add", "SUBSYSTEM": "infiniband", "DEVPATH": DEVICE, **event})


def event(host, **variables):
    host.run("apply", "--hook", "udev", env=udev_environment(**variables))


def service(host):
    host.run("apply", "--hook", "background")


def test_a_setting_waits_for_rdma_cm_and_the_others_are_not_set_twice(roce):
    roce.configure("[device mlx5_0]\nroce-tos = 106\ntraffic-class = 96")
    service(roce)
    assert read(roce, CLASS) == "Global tclass=96"
    roce.write(CLASS, "Global tclass=4\n")
    roce.write(TOS, "0\n")
    service(roce)
    assert [read(roce, TOS), read(roce, CLASS)] == ["106", "Global tclass=4"]


def test_a_new_rdma_cm_has_forgotten_its_settings(roce):
    roce.configure("[device mlx5_0]\nroce-tos = 106")
    roce.write(TOS, "0\n")
    service(roce)
    roce.write(TOS, "0\n")
    service(roce)
    assert read(roce, TOS) == "0"
    event(roce, SUBSYSTEM="module", DEVPATH="/module/rdma_cm", SEQNUM="900")
    service(roce)
    assert read(roce, TOS) == "106"


def test_a_device_that_came_under_a_dangling_link_gets_its_settings_once_the_file_is_there(roce):
    roce.link("etc/rdma/rdma-stack.conf", "shared/site.conf")
    event(roce)
    service(roce)
    roce.write("shared/site.conf", "[device mlx5_0]\ntraffic-class = 96")
    service(roce)
    assert read(roce, CLASS) == "Global tclass=96"


def test_an_edit_makes_nothing_due(roce):
    roce.configure("[device mlx5_9]\ntraffic-class = 1")
    service(roce)
    roce.configure("[device mlx5_0]\ntraffic-class = 96")
    for variables in ({}, {"ACTION": "move"}, {"SUBSYSTEM": "net", "DEVPATH": DEVICE.replace("infiniband", "net")}):
        event(roce, **variables)
        service(roce)
    assert read(roce, CLASS) == ""


def test_a_change_by_hand_stays_while_another_file_cannot_be_read(roce):
    roce.configure("[device mlx5_0]\ntraffic-class = 96")
    roce.link("etc/rdma/rdma-stack.conf.d/site.conf", "shared/site.conf")
    service(roce)
    assert read(roce, CLASS) == "Global tclass=96"
    roce.write(CLASS, "Global tclass=4\n")
    event(roce, ACTION="change")
    service(roce)
    assert read(roce, CLASS) == "Global tclass=4"


@pytest.mark.parametrize("name", ["", "name = mlx5_0"])
def test_settings_are_made_where_no_record_can_be_stored(roce, name):
    roce.configure(f"[device 0000:3b:00.0]\ntraffic-class = 96\n{name}")
    roce.write("run/rdma-stack/devices", "")
    service(roce)
    assert read(roce, CLASS) == "Global tclass=96"


def test_the_watcher_hands_back_when_the_directory_behind_a_link_is_swapped(roce):
    ready = roce.root / "run/rdma-stack/watched/ready"
    ready.parent.mkdir(parents=True)
    roce.write("srv/conf/site.conf", "")
    roce.write("srv/new/site.conf", "[soft rxe0]\nnetdev = eth9")
    roce.link("etc/rdma/rdma-stack.conf", "srv/conf/site.conf")
    with subprocess.Popen([BINARY, "--root", roce.root, "--quiet", "watch"]) as watcher:
        try:
            eventually(ready.exists)
            (roce.root / "srv/conf").rename(roce.root / "srv/old")
            (roce.root / "srv/new").rename(roce.root / "srv/conf")
            eventually(lambda: not ready.exists())
            roce.write("srv/conf/site.conf", "")
            eventually(ready.exists)
        finally:
            watcher.terminate()
    assert not ready.exists()


def record_of(host):
    record, = (host.root / "run/rdma-stack/devices").glob("[1-9]*.json")
    return record


@pytest.mark.parametrize("damage", ["", "{", '{"pieces": 3}'])
def test_a_damaged_record_makes_the_device_new(roce, damage):
    roce.configure("[device mlx5_0]\ntraffic-class = 96")
    service(roce)
    roce.write(CLASS, "")
    record_of(roce).write_text(damage)
    service(roce)
    assert read(roce, CLASS) == "Global tclass=96"


def test_the_records_of_release_0_2_are_read(roce):
    roce.configure("[device mlx5_0]\ntraffic-class = 96")
    service(roce)
    record = record_of(roce)
    record.unlink()
    for name, failure in {"10-good": "", "20-bad": "exited with 3"}.items():
        roce.write(f"etc/rdma/rdma-stack.hooks.d/{name}", "#!/bin/sh\n")
        (roce.root / f"etc/rdma/rdma-stack.hooks.d/{name}").chmod(0o755)
        record.with_suffix(f".hook-{name}").write_text(failure)
    record.with_suffix(".applied").write_text("2345")
    roce.write(CLASS, "Global tclass=4\n")
    event(roce, SEQNUM="2000")
    service(roce)
    assert read(roce, CLASS) == "Global tclass=4"
    assert [f["message"] for f in roce.json("check", code=1)["findings"] if f["id"].startswith("hook-")] == [
        "the hook 20-bad exited with 3"]


def traced(host, *arguments, **options):
    log = host.root.with_name("calls")
    return log, subprocess.Popen(["strace", "-f", "-o", log, "-e", "trace=%file", BINARY, "--root",
                                  host.root, "--quiet", *arguments], **options)


def file_calls(host, *arguments, **variables):
    log, call = traced(host, *arguments, env=udev_environment(ASAN_OPTIONS="detect_leaks=0", **variables))
    assert call.wait() == 0
    # Only in a copy does a listing look at each device, for its id.
    of_listing = re.compile(r'resumed>|statx|sos_commands|/infiniband/vf\d+/",')
    return sum(not of_listing.search(line) for line in log.read_text().splitlines())


def add_devices(host, count):
    for number in range(host.added, count):
        host.add_device(f"vf{number}", link_layer="Ethernet")
        host.write(f"sys/class/infiniband/vf{number}/tc/1/traffic_class", "")


@pytest.mark.tools
def test_an_event_costs_the_same_among_more_devices(host):
    host.configure("[device roce]\ntraffic-class = 96\n[device 0000:01:00.0]\nname = rail0")
    costs = []
    for count in (31, 32, 128):
        add_devices(host, count)
        costs.append(file_calls(host, "apply", "--hook", "udev", f"name=vf{count - 1}",
                                DEVPATH=f"/devices/pci0000:00/0000:{count:02x}:00.0/infiniband/vf{count - 1}"))
        assert read(host, f"sys/class/infiniband/vf{count - 1}/tc/1/traffic_class") == "Global tclass=96"
    assert costs[1] == costs[2]


@pytest.mark.tools
def test_a_dry_run_lists_the_devices_no_more_often_among_more(host):
    host.configure("[device roce]\ntraffic-class = 96")
    listings = []
    for count in (6, 60):
        add_devices(host, count)
        calls = host.system_calls("apply", "--dry-run")
        listings.append(sum('"/sys/class/infiniband"' in call for call in calls))
    assert listings[0] == listings[1]


@pytest.mark.tools
def test_a_new_host_name_costs_the_watcher_one_listing_and_one_reading(host):
    host.add_device("mlx5_0")
    host.configure("")
    log, tracer = traced(host, "watch", env=dict(os.environ, ASAN_OPTIONS="detect_leaks=0"))

    def when_quiet():
        lines = None
        while lines != (lines := log.read_text().splitlines()):
            time.sleep(0.5)
        return lines

    try:
        eventually(lambda: host.text("mlx5_0") == "node07 mlx5_0")
        host.write("proc/sys/kernel/next", "node08\n")
        before = len(when_quiet())
        os.replace(host.root / "proc/sys/kernel/next", host.root / "proc/sys/kernel/hostname")
        eventually(lambda: host.text("mlx5_0") == "node08 mlx5_0")
        calls = "\n".join(when_quiet()[before:])
    finally:
        os.kill(int(log.read_text().split()[0]), 15)
        tracer.wait()
    assert len(re.findall(r'openat2?\(.*"/sys/class/infiniband",.*O_DIRECTORY', calls)) == 1
    assert len(re.findall(r'openat2?\(.*"/etc/rdma/rdma-stack.conf",.*O_RDONLY\|O_NOCTTY', calls)) == 1
    assert len(re.findall(r'openat2?\(.*"/run/rdma-stack/lock"', calls)) == 1
