"""Many callers, the lock between them, and the watcher."""
import fcntl
import os
import signal
import struct
import subprocess
import time

import pytest
from conftest import BINARY, FIRMWARE_TEXT, eventually
from locks import LOCK, locked


def start(host, *arguments):
    return subprocess.Popen([BINARY, "--root", host.root, "--quiet", *arguments])


@pytest.fixture
def watched(host):
    host.add_device("mlx5_0")
    host.watcher = start(host, "watch")
    try:
        eventually(lambda: host.text("mlx5_0") == "node07 mlx5_0")
        yield host
    finally:
        host.watcher.terminate()
        assert host.watcher.wait() == 0


def test_200_calls_while_the_name_changes_end_with_the_last_name(host):
    devices = [f"mlx5_{number}" for number in range(8)]
    for device in devices:
        host.add_device(device)
    names = []
    calls = []
    for number in range(200):
        # Unlike sysfs, a plain file can be read in the middle of a write. So look between two passes.
        if number % 40 == 39:
            with locked(host):
                texts = [host.text(device) for device in devices]
            assert texts in [[FIRMWARE_TEXT + "\n"] * 8] + [[f"{n} {device}" for device in devices] for n in names]
        name = f"node{number}" + "x" * (number % 7 * 5)
        host.write("proc/sys/kernel/next", name + "\n")
        os.replace(host.root / "proc/sys/kernel/next", host.root / "proc/sys/kernel/hostname")
        names.append(name)
        calls.append(start(host, "describe"))
    assert [call.wait() for call in calls] == [0] * 200
    assert [host.text(device) for device in devices] == [f"{name} {device}" for device in devices]


def holder_of(lock):
    layout = "hhqqi"
    kind, _, _, _, pid = struct.unpack(layout, fcntl.fcntl(lock, fcntl.F_GETLK,
                                                           struct.pack(layout, fcntl.F_WRLCK, 0, 0, 0, 0)))
    return None if kind == fcntl.F_UNLCK else pid


def kill_while_it_holds_the_lock(host):
    """Returns False if the pass was too quick to be caught."""
    with open(host.root / LOCK) as lock, start(host, "describe", "--force") as call:
        while call.poll() is None and holder_of(lock) != call.pid:
            pass
        call.send_signal(signal.SIGSTOP)
        caught = holder_of(lock) == call.pid
        call.kill()
    return caught


def test_a_killed_holder_blocks_no_one(host):
    devices = [f"mlx5_{number}" for number in range(50)]
    for device in devices:
        host.add_device(device)
    host.write(LOCK, "")
    eventually(lambda: kill_while_it_holds_the_lock(host))
    host.set_hostname("node08")
    # Its writer may outlive it by one device, and is reported meanwhile.
    assert host.json("describe", code=None)["deferred"] is False
    eventually(lambda: [host.text(device) for device in devices] == [f"node08 {device}" for device in devices])


@pytest.mark.parametrize("placeholder", ["localhost", "ubuntu"])
def test_a_placeholder_does_not_displace_a_lease_that_waits_for_the_lock(host, placeholder):
    host.set_hostname("localhost")
    host.configure("[description]\nplaceholders = ubuntu")
    host.add_device("mlx5_0")
    with locked(host):
        host.run("apply", "--lease-name", "node08")
        host.run("apply", "--lease-name", placeholder)
    host.run("describe")
    assert host.text("mlx5_0") == "node08 mlx5_0"


def test_naming_goes_on_without_a_place_for_the_state(host):
    host.add_device("mlx5_0")
    host.write("run", "")
    assert "Not a directory" in host.run("describe").stderr
    assert host.text("mlx5_0") == "node07 mlx5_0"
    assert host.json("describe")["changed"] is False
    host.set_hostname("localhost")
    host.run("apply", "--hook", "dhclient", "--lease-name", "node08")
    assert host.text("mlx5_0") == "node08 mlx5_0"


def test_the_watcher_keeps_trying_for_a_place_for_the_state(host):
    host.add_device("mlx5_0")
    host.write("run", "")
    with start(host, "watch") as watcher:
        try:
            eventually(lambda: host.text("mlx5_0") == "node07 mlx5_0")
            # Past the first retry.
            time.sleep(6)
            (host.root / "run").unlink()
            eventually((host.root / "run/rdma-stack/descriptions").exists)
        finally:
            watcher.terminate()


def test_the_next_holder_does_the_work_of_a_caller_that_gave_up(host):
    host.set_hostname("localhost")
    host.add_device("mlx5_0")
    host.add_device("mlx5_1")
    with locked(host):
        assert host.json("apply", "--lease-name", "node08")["deferred"] is True
    assert host.text("mlx5_1") == FIRMWARE_TEXT + "\n"
    host.run("describe", "mlx5_0")
    assert host.text("mlx5_1") == "node08 mlx5_1"
    assert not (host.root / "run/rdma-stack/pending").exists()


@pytest.mark.parametrize("umask", [0, 0o077])
def test_others_can_read_the_state_but_not_open_the_lock(host, umask):
    host.run("describe", umask=umask)
    paths = ("run/rdma-stack", "run/rdma-stack/descriptions", LOCK)
    modes = [(host.root / path).stat().st_mode & 0o777 for path in paths]
    assert modes == [0o755, 0o644, 0o600]


def test_load_skips_while_a_restart_runs(host):
    host.add_device("mlx5_0")
    with locked(host, "run/rdma-stack/restart.lock"):
        result = host.json("apply")
    assert (result["modules"], result["skipped_for_restart"]) == ([], True)
    assert host.text("mlx5_0") == "node07 mlx5_0"


def test_the_watcher_follows_names_devices_and_marks(watched):
    watched.set_hostname("node08")
    eventually(lambda: watched.text("mlx5_0") == "node08 mlx5_0")
    watched.add_device("mlx5_1")
    eventually(lambda: watched.text("mlx5_1") == "node08 mlx5_1")
    for _ in range(2):
        watched.set_text("mlx5_1", "localhost HCA-2")
        eventually(lambda: watched.text("mlx5_1") == "node08 mlx5_1")


def test_the_watcher_outlives_a_bad_configuration(watched):
    watched.configure("[description]\nformat = %h new\ntypo")
    watched.watcher.send_signal(signal.SIGHUP)
    watched.add_device("mlx5_1")
    eventually(lambda: watched.text("mlx5_1") == "node07 new")
    assert watched.text("mlx5_0") == "node07 mlx5_0"
    watched.configure("[description]\nformat = %h new")
    watched.watcher.send_signal(signal.SIGHUP)
    eventually(lambda: watched.text("mlx5_0") == "node07 new")


def test_the_watcher_records_the_devices_again_when_the_state_is_deleted(watched):
    state = watched.root / "run/rdma-stack/descriptions"
    for _ in range(2):
        with locked(watched):
            state.unlink()
        eventually(state.exists)
