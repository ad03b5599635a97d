"""A fake host for the real binary to run on, under --root."""
import json
import os
import subprocess
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("RDMA_STACK", str(SOURCE / "build/rdma-stack"))
FIRMWARE_TEXT = "MT4123 ConnectX6   Mellanox Technologies"

# A sanitizer's own exit code is 1, which is also one of ours.
os.environ.setdefault("ASAN_OPTIONS", "exitcode=99")
os.environ.setdefault("UBSAN_OPTIONS", "exitcode=99")


def run(*arguments, code=0, **options):
    """Runs the binary and checks its exit code. With code=None, any of ours will do."""
    options.setdefault("text", not isinstance(options.get("input"), bytes))
    result = subprocess.run([BINARY, *map(str, arguments)], capture_output=True, timeout=120, **options)
    assert result.returncode in ((0, 1, 2, 3) if code is None else (code,)), (result.stdout, result.stderr)
    return result


def system_calls(root, *arguments, code=0):
    log = root.with_name("calls")
    # The leak checker cannot work under a tracer.
    result = subprocess.run(["strace", "-f", "-o", log, BINARY, "--root", root, *arguments], stdout=subprocess.DEVNULL,
                            env=dict(os.environ, ASAN_OPTIONS="detect_leaks=0"))
    assert result.returncode == code
    return log.read_text().splitlines()


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


class Host:
    def __init__(self, root):
        self.root = root
        self.added = 0
        self.set_hostname("node07")
        self.write("proc/uptime", "5000.00 1.00\n")
        (root / "sys").mkdir(exist_ok=True)

    def write(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())

    def link(self, path, target):
        """A relative link, as in sysfs. Both paths are from the root."""
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.symlink_to(os.path.relpath(self.root / target, file.parent.resolve()))

    def set_hostname(self, name):
        self.write("proc/sys/kernel/hostname", name + "\n")

    def configure(self, text, name="rdma-stack.conf"):
        self.write(f"etc/rdma/{name}", text)

    def bind(self, pci, driver):
        (self.root / f"sys/devices/pci0000:00/{pci}").mkdir(parents=True, exist_ok=True)
        self.link(f"sys/bus/pci/devices/{pci}", f"sys/devices/pci0000:00/{pci}")
        self.link(f"sys/bus/pci/drivers/{driver}/{pci}", f"sys/devices/pci0000:00/{pci}")
        self.link(f"sys/devices/pci0000:00/{pci}/driver", f"sys/bus/pci/drivers/{driver}")

    def add_device(self, name, text=FIRMWARE_TEXT, link_layer="InfiniBand", pci=None, guid=None, driver="example",
                   ports=1, node_type="1: CA"):
        """Returns the device's directory, from the root. With pci=False it is a software device."""
        self.added += 1
        pci = f"0000:{self.added % 256:02x}:{self.added // 256:02x}.0" if pci is None else pci
        directory = f"sys/devices/{f'pci0000:00/{pci}' if pci else 'virtual'}/infiniband/{name}"
        self.write(f"{directory}/node_desc", text + "\n")
        self.write(f"{directory}/node_guid", (guid or f"0002:c903:0000:{self.added * 16:04x}") + "\n")
        self.write(f"{directory}/node_type", node_type + "\n")
        for port in range(1, ports + 1):
            self.write(f"{directory}/ports/{port}/link_layer", link_layer + "\n")
            self.write(f"{directory}/ports/{port}/state", "4: ACTIVE\n")
        if pci:
            self.bind(pci, driver)
            self.link(f"{directory}/device", f"sys/devices/pci0000:00/{pci}")
        self.link(f"sys/class/infiniband/{name}", directory)
        return directory

    def text(self, device):
        return (self.root / f"sys/class/infiniband/{device}/node_desc").read_text()

    def set_text(self, device, text):
        self.write(f"sys/class/infiniband/{device}/node_desc", text + "\n")

    def snapshot(self):
        """Every file and its content, to catch stray writes."""
        return {str(file.relative_to(self.root)): file.read_bytes()
                for top, _, names in os.walk(self.root) for file in (Path(top, name) for name in names)
                if not file.is_symlink() and file.is_file()}

    def run(self, *arguments, **options):
        return run("--root", self.root, *arguments, **options)

    def json(self, *arguments, **options):
        result = json.loads(self.run("--json", *arguments, **options).stdout)
        assert result["version"] == 1
        return result

    def system_calls(self, *arguments):
        return system_calls(self.root, *arguments)


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path / "root")


@pytest.fixture(scope="session")
def refusing_tools(tmp_path_factory):
    directory = tmp_path_factory.mktemp("refusing-tools")
    for name in ("strace", "clush", "nodeset", "promtool"):
        (directory / name).write_text(f"#!/bin/sh\necho '{name} needs pytest.mark.tools' >&2\nexit 127\n")
        (directory / name).chmod(0o755)
    return directory


@pytest.fixture(autouse=True)
def only_marked_tests_have_tools(request, refusing_tools, monkeypatch):
    """Or a test passes for a developer, who has them, and fails in a clean package build."""
    if not any(map(request.node.get_closest_marker, ("tools", "fabric"))):
        monkeypatch.setenv("PATH", str(refusing_tools), prepend=os.pathsep)


def pytest_sessionfinish(session):
    """A skip is counted, and is never a pass."""
    if session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
