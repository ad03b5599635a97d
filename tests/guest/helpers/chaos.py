#!/usr/bin/python3
"""chaos.py SEED EVENTS: bursts of random events, after each of which every device must match a model of the rules.

Where the order of racing events decides, the model keeps every outcome that the rules allow.
"""
import collections
import contextlib
import os
import random
import socket
import subprocess
import sys
import time
from pathlib import Path

DEVICES = Path("/sys/class/infiniband")
RUN = Path("/run/rdma-stack")
# The site hook notes each device here, by the inode that tells it from an earlier one in the same slot.
HOOKED = Path("/run/hooked")
DRIVER = Path("/sys/bus/auxiliary/drivers/labhca.rdma")
FAIL_WRITES = Path("/sys/module/labhca/parameters/fail_writes")
# As chaos.sh declares them. The kernel gives lab_0 to any new adapter while it is free.
DECLARED_NAMES = {6: "lab_rail0", 7: "lab_0"}
DECLARED_TOS = "106"


def run(*command):
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def helpers(command):
    run("bash", "-c", 'for file in /opt/tests/helpers/*.sh; do . "$file"; done; ' + command)


def settle_settings():
    helpers("udevadm settle; eventually background_is_idle; udevadm settle")


def settle():
    helpers("eventually is_active rdma-stack.service; settle_settings")


class Device:
    def __init__(self, name=None, slot=None):
        self.given_name, self.slot, self.link = name, slot, f"d-{name}"
        self.override = None
        # Texts that may or may not have become an override, because the state was lost.
        self.maybe = set()
        self.former_names = {f"rocep0s{slot}", DECLARED_NAMES[slot], "lab_0", "lab_1"} if slot else set()
        self.marks = 0
        # One of each is in force.
        self.names = {name or DECLARED_NAMES[slot]}
        self.tos = {DECLARED_TOS}

    @property
    def name(self):
        if not self.slot:
            return self.given_name
        return os.listdir(f"/sys/bus/pci/devices/0000:00:{self.slot:02x}.0/infiniband")[0]

    @contextlib.contextmanager
    def tos_file(self):
        directory = Path("/sys/kernel/config/rdma_cm", self.name)
        directory.mkdir()
        try:
            yield directory / "ports/1/default_roce_tos"
        finally:
            directory.rmdir()

    def has_its_settings(self):
        with self.tos_file() as file:
            if file.read_text().strip() not in self.tos or self.name not in self.names:
                return False
        if self.slot and not (HOOKED / str(os.lstat(DEVICES / self.name).st_ino)).exists():
            return False
        return not self.slot or (DEVICES / self.name / "tc/1/traffic_class").read_text() == "Global tclass=96\n"

    def regain_name(self, surely):
        if self.slot:
            self.former_names |= self.names | {f"rocep0s{self.slot}"}
            self.names = {DECLARED_NAMES[self.slot]} | (set() if surely else self.names)

    def regain_settings(self, surely):
        self.regain_name(surely)
        self.tos = {DECLARED_TOS} | (set() if surely else self.tos)

    def text(self):
        return (DEVICES / self.name / "node_desc").read_text()[:-1]

    def write(self, text):
        (DEVICES / self.name / "node_desc").write_text(text)


class Chaos:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.serial = 0
        self.devices = []
        self.hooks = []
        self.history = []
        self.kernel_name = "localhost"
        # One of these is the name in force.
        self.names = set()
        self.burst_names = set()
        self.state_lost = self.failing = False

    def fresh(self, prefix):
        self.serial += 1
        return f"{prefix}{self.serial}"

    def real_name(self):
        self.kernel_name = self.fresh("node")
        self.names.add(self.kernel_name)
        self.burst_names.add(self.kernel_name)
        return self.kernel_name

    # The events. One that does not fit the moment returns False.

    def hostname(self):
        socket.sethostname(self.real_name())

    def hostnamectl(self):
        run("hostnamectl", "--transient", "hostname", self.real_name())

    def fall_back(self):
        self.kernel_name = "localhost"
        socket.sethostname("localhost")

    def start_hook(self, *options):
        self.hooks.append(subprocess.Popen(["rdma-stack", "apply", "--hook", "chaos", *options]))

    def lease(self):
        name = self.fresh("lease")
        self.names.add(name)
        self.burst_names.add(name)
        self.start_hook("--lease-name", name)

    def hook(self):
        self.start_hook()

    def kill_hook(self):
        self.random.choice((self.lease, self.hook))()
        time.sleep(self.random.uniform(0, 0.06))
        self.hooks[-1].kill()

    def kill_watcher(self):
        subprocess.run(["systemctl", "kill", "--signal=KILL", "rdma-stack.service"], stderr=subprocess.DEVNULL)

    def kill_service(self):
        """While it may be at work on a new device."""
        self.plug()
        (RUN / "unfinished").touch()
        time.sleep(self.random.uniform(0, 0.5))
        subprocess.run(["systemctl", "kill", "--signal=KILL", "rdma-stack-settings.service"], stderr=subprocess.DEVNULL)

    def restart_dbus(self):
        run("systemctl", "reset-failed")
        run("systemctl", "restart", "dbus.service")
        run("systemctl", "stop", "systemd-hostnamed.service")

    def free_slots(self):
        return [slot for slot in DECLARED_NAMES if slot not in [device.slot for device in self.devices]]

    def plug(self):
        free = self.free_slots()
        if free and self.random.random() < 0.5:
            (DRIVER / "bind").write_text(f"labcore.rdma.{free[0]}")
            self.devices.append(Device(slot=free[0]))
        elif len(self.devices) < 6:
            name = self.fresh("rxe")
            run("ip", "link", "add", f"d-{name}", "type", "dummy")
            run("rdma", "link", "add", name, "type", "rxe", "netdev", f"d-{name}")
            self.devices.append(Device(name))
        else:
            return False
        for device in self.devices:
            device.regain_name(surely=False)

    def trigger(self):
        run("udevadm", "trigger", "--action=add", "--subsystem-match=infiniband")
        for device in self.devices:
            device.regain_name(surely=True)

    def apply(self, killed=False):
        with subprocess.Popen(["rdma-stack", "apply"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as call:
            if killed:
                time.sleep(self.random.uniform(0, 0.2))
                call.kill()
        for device in self.devices:
            device.regain_settings(surely=not killed)

    def kill_apply(self):
        self.apply(killed=True)

    def unplug(self):
        if len(self.devices) < 3:
            return False
        device = self.devices.pop(self.random.randrange(len(self.devices)))
        if device.slot:
            (DRIVER / "unbind").write_text(f"labcore.rdma.{device.slot}")
        else:
            run("ip", "link", "delete", device.link)
            while (DEVICES / device.name).exists():
                time.sleep(0.01)

    def rename(self):
        device = self.random.choice(self.devices)
        if device.slot:
            # The settings service would wait for room until the burst ends.
            if (RUN / "ballast").exists():
                return False
            settle_settings()
        device.former_names.add(device.name)
        name = self.fresh("dev")
        run("rdma", "dev", "set", device.name, "name", name)
        device.given_name, device.names = name, {name}
        # A killed pass has left the names queued.
        if "kill_apply" in self.history or self.state_lost:
            device.regain_name(surely=False)

    def fail_writes(self):
        self.failing = True
        FAIL_WRITES.write_text("1")

    def wipe(self):
        self.state_lost = True
        for file in RUN.rglob("*"):
            if not file.is_dir():
                file.unlink(missing_ok=True)

    def fill(self):
        self.state_lost = True
        with contextlib.suppress(OSError), open(RUN / "ballast", "ab", buffering=0) as ballast:
            while True:
                ballast.write(bytes(4096))

    def restart(self):
        if self.failing or self.state_lost:
            return False
        settle_settings()
        run("rdma-stack-restart", "--quiet")
        for device in self.devices:
            device.regain_settings(surely=True)
        # A driver that is loaded anew takes every card, also one that was unbound by hand.
        run("udevadm", "settle")
        for slot in self.free_slots():
            if (DRIVER / f"labcore.rdma.{slot}").exists():
                self.devices.append(Device(slot=slot))

    # These open a burst. No tool can tell a write that lands between its own read and write, so they need quiet.

    def override(self):
        device = self.random.choice(self.devices)
        device.override = self.fresh("by hand ")
        device.write(device.override)

    def mark(self):
        device = self.random.choice(self.devices)
        # Each repair doubles the wait for the next.
        if device.marks == 3:
            return False
        device.marks += 1
        device.override = None
        device.write(self.random.choice(("@ HCA-1", "\n", " HCA-2")))

    def force(self):
        device = self.random.choice(self.devices)
        device.override = None
        run("rdma-stack", "describe", "--quiet", "--force", device.name)

    def detune(self):
        device = self.random.choice(self.devices)
        device.tos = {"4"}
        with device.tos_file() as file:
            file.write_text("4")

    OPENERS = {detune: 3, override: 3, mark: 2, force: 2, hook: 3}
    EVENTS = {hostname: 20, hostnamectl: 3, fall_back: 8, lease: 10, hook: 5, kill_hook: 8, kill_watcher: 3, plug: 10,
              unplug: 8, rename: 10, fail_writes: 3, wipe: 2, fill: 2, restart_dbus: 1, restart: 2,
              trigger: 2, apply: 2, kill_apply: 3, kill_service: 3}

    def burst(self, tables, counts):
        self.history = []
        self.burst_names = set(self.names)
        for table in tables:
            event, = self.random.choices(list(table), table.values())
            if event(self) is not False:
                counts[event.__name__] += 1
                self.history.append(event.__name__)
        for hook in self.hooks:
            assert hook.wait() in (0, -9), "a hook failed"
        self.hooks = []
        FAIL_WRITES.write_text("0")
        (RUN / "ballast").unlink(missing_ok=True)
        if self.state_lost:
            self.allow_for_lost_state()
        self.failing = False

    def allow_for_lost_state(self):
        for device in self.devices:
            device.regain_settings(surely=False)
            device.maybe = {f"{host} {name}" for host in self.burst_names for name in device.former_names}
            if device.override:
                device.maybe.add(device.override)
                device.override = None
        # The last real name was part of the state.
        if self.kernel_name == "localhost":
            self.hostname()

    def matches(self, host):
        return all(device.text() in device.maybe | {device.override or f"{host} {device.name}"}
                   and device.has_its_settings() for device in self.devices)

    def names_in_force(self):
        """The names that all devices agree with: one, unless all are overridden."""
        with contextlib.suppress(OSError):
            names = self.names if self.kernel_name == "localhost" else {self.kernel_name}
            return {host for host in names if self.matches(host)}

    def check(self):
        deadline = time.monotonic() + 90
        while True:
            settle()
            if names := self.names_in_force():
                break
            assert time.monotonic() < deadline, "the devices do not match the model"
        self.names = names
        assert sorted(os.listdir(DEVICES)) == sorted(device.name for device in self.devices)
        for device in self.devices:
            if device.maybe:
                run("rdma-stack", "describe", "--quiet", "--force", device.name)
            device.maybe, device.former_names, device.names = set(), set(), {device.name}
            with device.tos_file() as file:
                device.tos = {file.read_text().strip()}
        # The next burst may open with an override, which holds only on a device that is on record.
        if self.state_lost:
            self.apply()
            settle()
        self.state_lost = False

    def play(self, events):
        counts = collections.Counter()
        self.hostname()
        self.plug()
        self.check()
        while sum(counts.values()) < events:
            self.burst([self.OPENERS] + [self.EVENTS] * self.random.choice((2, 5, 10, 20, 40)), counts)
            self.check()
        # A short run may not have drawn the rare ones.
        for event in {**self.OPENERS, **self.EVENTS}:
            if not counts[event.__name__]:
                self.burst([{event: 1}], counts)
                self.check()
        return counts


if __name__ == "__main__":
    chaos = Chaos(int(sys.argv[1]))
    try:
        played = chaos.play(int(sys.argv[2]))
    except BaseException:
        print(f"FAILED with seed {sys.argv[1]}, after the burst: {' '.join(chaos.history)}")
        print(f"The kernel's name is {chaos.kernel_name}; the name in force is one of {chaos.names}")
        for each in chaos.devices:
            print(f"{each.name}: {each.text()!r}, override {each.override!r}, names {each.names}, ToS {each.tos}")
        raise
    print(f"Seed {sys.argv[1]}: {sum(played.values())} events:", *(f"{n} {name}," for name, n in played.most_common()))
