"""wait, as the gate runs it: it follows the files, and says what it waits for."""
import contextlib
import json
import os
import socket
import subprocess

import pytest
from adapters import add_infiniband, remove, set_port
from conftest import BINARY, eventually

GROUPS = "rdma-stack.conf.d/groups.conf"


class Gate:
    def __init__(self, process, log):
        self.process = process
        self.log = log

    def says(self, text):
        """Since it last did."""
        eventually(lambda: text in self.log.read_text() or self.process.poll() is not None)
        assert text in self.log.read_text() and self.process.poll() is None
        os.truncate(self.log, 0)

    def opens(self):
        assert self.process.wait(60) == 0


@pytest.fixture
def start(host, tmp_path):
    for rail in range(2):
        add_infiniband(host, f"mlx5_{rail}", f"ib{rail}")
    with contextlib.ExitStack() as stack:
        def start_gate(*arguments, timeout="infinity", **variables):
            log = tmp_path / "log"
            process = stack.enter_context(subprocess.Popen(
                [BINARY, "--root", host.root, "wait", "--verbose", "--timeout", timeout, *arguments],
                stderr=stack.enter_context(log.open("a")), env=dict(os.environ, **variables)))
            stack.callback(process.kill)
            return Gate(process, log)
        yield start_gate


def test_a_group_that_is_installed_meanwhile_holds(host, start):
    for rail in range(2):
        set_port(host, f"mlx5_{rail}", state="2: INIT")
    gate = start()
    gate.says("mlx5_0:1 is in INIT")
    host.configure("[group a]\nports = ib0 ib1", GROUPS)
    gate.says("group a, entry 0")
    set_port(host, "mlx5_0", state="4: ACTIVE")
    gate.says("waiting: group a, entry 1 (ib1): mlx5_1:1 is in INIT")
    set_port(host, "mlx5_1", state="4: ACTIVE")
    gate.opens()


@pytest.mark.parametrize("selectors", [[], ["@a"]])
def test_it_outlasts_mistakes_and_follows_corrections(host, start, selectors):
    host.link(f"etc/rdma/{GROUPS}", "site/groups.conf")
    gate = start(*selectors)
    gate.says("which does not exist")
    host.write("site/groups.conf", "[group a]\nports = ib0 ib9\nrate = fast")
    gate.says("groups.conf:3: expected a rate")
    host.write("site/groups.conf", "[group a]\nports = ib0 ib9")
    gate.says("no port was found")
    host.write("site/groups.conf", "[group a]\nports = ib0 ib1")
    gate.opens()


def test_it_waits_for_a_group_to_be_declared(host, start):
    gate = start("@a")
    gate.says('unknown group "a"')
    host.configure("[group a]\nports = ib0", GROUPS)
    gate.opens()


def test_a_file_that_is_being_saved_does_not_open_it(host, start):
    host.configure("[group a]\nports = ib0 ib8", GROUPS)
    gate = start()
    gate.says("(ib8)")
    remove(host, f"etc/rdma/{GROUPS}")
    gate.says("the files have changed")
    host.configure("[group a]\nports = ib0 ib9", GROUPS)
    gate.says("(ib9)")


def test_with_a_timeout_a_new_mistake_ends_it(host, start):
    gate = start("ib9", timeout="100")
    gate.says("ib9")
    host.configure("[group a]\nports = ib0\nrate = fast", GROUPS)
    assert gate.process.wait(60) == 2


def test_it_tells_systemd_each_change_once(host, start):
    host.configure("[group a]\nports = ib0 ib1")
    set_port(host, "mlx5_1", state="1: DOWN")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")
        manager.settimeout(60)
        gate = start(NOTIFY_SOCKET="@" + manager.getsockname()[1:].decode())
        for state, status in [("2: INIT", b"mlx5_1:1 is down"), ("4: ACTIVE", b"mlx5_1:1 is in INIT")]:
            assert manager.recv(4096).startswith(b"STATUS=Waiting: group a, entry 1 (ib1): " + status)
            host.write("state", state)
            (host.root / "state").replace(host.root / "sys/class/infiniband/mlx5_1/ports/1/state")
        assert manager.recv(4096) == b"STATUS=The ports are ready"
        gate.opens()


def record_work(host, **states):
    """In place of what the helper noted for mlx5_1."""
    pieces = [{"name": name, "state": state, "cause": "", "starts": 0, "version": ""}
              for name, state in states.items()]
    host.write("draft", json.dumps(dict(json.loads(host.record.read_text()), pieces=pieces)))
    (host.root / "draft").replace(host.record)


@pytest.fixture
def hooked(host, start):
    host.configure("[group a]\nports = mlx5_0 mlx5_1\ntraffic-class = 106")
    host.run("apply", "mlx5_1")
    host.record, = (host.root / "run/rdma-stack/devices").glob("[1-9]*.json")
    host.configure("#!/bin/sh\n", "rdma-stack.hooks.d/10-tune")
    (host.root / "etc/rdma/rdma-stack.hooks.d/10-tune").chmod(0o755)
    return host


def test_it_waits_for_queued_settings_and_hooks(hooked, start):
    record_work(hooked, settings="queued", hooks="queued")
    gate = start()
    gate.says("mlx5_1:1 is active, but still waits for the site hooks and its RoCE settings")
    hooked.run("wait", "--timeout=0", "ib0")
    record_work(hooked, hooks="queued")
    gate.says("still waits for the site hooks.")
    record_work(hooked)
    gate.opens()


def test_blocked_work_holds_nothing_and_check_reports_it(hooked):
    record_work(hooked, settings="blocked", hooks="blocked")
    hooked.run("wait", "--timeout=0")
    pending = [f for f in hooked.json("check")["findings"] if f["id"] == "hook-pending"]
    assert [(f["device"], f["severity"], "10-tune" in f["message"]) for f in pending] == [("mlx5_1", "warning", True)]


def test_a_hook_does_not_wait_for_itself(hooked):
    record_work(hooked, hooks="queued")
    hooked.run("wait", "--timeout=0", code=1, env=dict(os.environ, RDMA_DEVICE="mlx5_1"))
    hooked.run("wait", "--timeout=0", env=dict(os.environ, RDMA_DEVICE="mlx5_1", RDMA_GROUPS="a"))
