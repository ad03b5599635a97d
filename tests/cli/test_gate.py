"""wait, as the gate runs it: it follows the files, and says what it waits for."""
import contextlib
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
