#!/usr/bin/python3
"""Runs in the guest. For each measure it prints the quartiles, and "@row NAME OURS PEER" with the medians."""
import contextlib
import os
import re
import socket
import statistics
import subprocess
import sys
import time
from pathlib import Path

DEVICES = Path("/sys/class/infiniband")
SERVICES = Path("/sys/fs/cgroup/system.slice")
DROP_IN = Path("/etc/rdma/rdma-stack.conf.d/bench.conf")
OURS, PEER = "rdma-stack", "rdma-core"
DAEMONS = {OURS: "rdma-stack.service", PEER: "rdma-ndd.service"}
MOST = 128


def sh(command, **options):
    return subprocess.run(["bash", "-ec", command], check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def wait_until_idle():
    sh("udevadm settle --timeout 600")
    # systemctl is slow with so many units, and its CPU time would count.
    while any(SERVICES.glob("rdma-stack-*.service")) or sh("systemctl list-jobs --no-legend"):
        time.sleep(0.5)


@contextlib.contextmanager
def running(side):
    """Yields the process id of the side's daemon."""
    sh(f"use {side}; rm -rf /run/rdma-stack; systemctl daemon-reload; udevadm control --reload;"
       f"systemctl start {DAEMONS[side]}")
    yield int(sh("systemctl show -P MainPID " + DAEMONS[side]))
    sh("systemctl stop 'rdma-stack*' rdma-ndd.service; systemctl reset-failed")


def add_devices(numbers):
    lines = "".join(f"link add rxe{n} type rxe netdev d-rxe{n}\n" for n in numbers)
    subprocess.run(["rdma", "-b", "-"], input=lines, text=True, check=True)


def remove_devices(names):
    subprocess.run(["rdma", "-b", "-"], input="".join(f"link delete {n}\n" for n in names), text=True, check=True)


@contextlib.contextmanager
def without_udev():
    sh("systemctl stop 'systemd-udevd*'")
    yield
    sh("systemctl reset-failed; systemctl start systemd-udevd.service")


def set_devices(count):
    with without_udev():
        remove_devices(os.listdir(DEVICES))
        add_devices(range(count))


def show(row, samples):
    for side, values in samples.items():
        quartiles = statistics.quantiles(values, method="inclusive") if len(values) > 1 else values
        print(f"{row}, {side}:", *(f"{value:.5g}" for value in quartiles))
    print("@row", row, *(statistics.median(samples[side]) for side in (OURS, PEER)), flush=True)


def stopwatch(count):
    return [float(line) / 1000 for line in sh(f"taskset -c 0 stopwatch {count}").split()]


def latency():
    for count in (1, 8, MOST):
        set_devices(count)
        samples = {OURS: [], PEER: []}
        for side in (OURS, PEER) * 3:
            socket.sethostname("fresh")
            with running(side) as pid:
                os.sched_setaffinity(pid, {0})
                time.sleep(1 + count / 100)
                samples[side] += stopwatch(15 if count < MOST else 5)
        show(f"latency-{count}", samples)


def field(pid, file, name):
    return sum(map(int, re.findall(rf"^{name}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M)))


def switches(pid):
    return field(pid, "status", r"\w+ctxt_switches")


def memory():
    set_devices(8)
    anonymous = {OURS: [], PEER: []}
    for side in (OURS, PEER) * 3:
        with running(side) as pid:
            stopwatch(5)
            time.sleep(1)
            anonymous[side].append(field(pid, "smaps_rollup", "Pss_Anon"))
    show("memory", anonymous)
    with running(PEER) as peer, running(OURS) as ours:
        time.sleep(3)
        pids = {OURS: ours, PEER: peer}
        before = {side: switches(pid) for side, pid in pids.items()}
        time.sleep(60)
        show("wake-ups", {side: [switches(pid) - before[side]] for side, pid in pids.items()})


def busy_seconds():
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


def is_named(device):
    with contextlib.suppress(OSError):
        return (DEVICES / device / "node_desc").read_text() == f"node07 {device}\n"


def add_at_once(names):
    """Returns the time until all are named and udev is idle, and the CPU time until all work has ended."""
    start, busy = time.monotonic(), busy_seconds()
    add_devices(range(1, len(names)))
    sh("udevadm settle --timeout 600")
    for name in names:
        while not is_named(name):
            time.sleep(0.02)
    taken = time.monotonic() - start
    wait_until_idle()
    return 1000 * taken, 1000 * (busy_seconds() - busy)


def tos_of(device):
    directory = Path("/sys/kernel/config/rdma_cm", device)
    directory.mkdir()
    tos = (directory / "ports/1/default_roce_tos").read_text().strip()
    directory.rmdir()
    return tos


def one_burst(side, count, renamed):
    socket.sethostname("node07")
    with without_udev():
        remove_devices(name for name in os.listdir(DEVICES) if name != "rxe0")
    with running(side):
        # The host has had its first device for a while, as one has before it makes virtual functions.
        if not (DEVICES / "rxe0").exists():
            add_devices([0])
        sh("udevadm trigger --action add --subsystem-match infiniband")
        wait_until_idle()
        names = [f"rxe_rail{n}" if n in renamed else f"rxe{n}" for n in range(count)]
        times = add_at_once(names)
        assert not renamed or {tos_of(name) for name in names[1:]} == {"106"}
    return times


def show_bursts(row, ours, peer):
    for column, name in enumerate((row, row + "-cpu")):
        show(name, {OURS: [run[column] for run in ours], PEER: [run[column] for run in peer]})


def burst():
    show_bursts("burst", *zip(*([one_burst(side, MOST, []) for side in (OURS, PEER)] for _ in range(5))))


@contextlib.contextmanager
def site_script(guids):
    """What a site would write beside rdma-core, for the same names and ToS."""
    script = Path("/usr/local/bin/site-rdma")
    script.write_text("#!/bin/sh\ndevice=$1\nread -r guid </sys/class/infiniband/$device/node_guid\ncase $guid in\n"
                      + "".join(f"{guid}) rdma dev set $device name rxe_rail{n} && device=rxe_rail{n} ;;\n"
                                for n, guid in guids.items())
                      + "esac\nmkdir /sys/kernel/config/rdma_cm/$device\n"
                      "echo 106 >/sys/kernel/config/rdma_cm/$device/ports/1/default_roce_tos\n"
                      "rmdir /sys/kernel/config/rdma_cm/$device\n")
    script.chmod(0o755)
    rule = Path("/etc/udev/rules.d/95-site-rdma.rules")
    rule.write_text(f'ACTION=="add", SUBSYSTEM=="infiniband", RUN+="{script} %k"\n')
    yield
    rule.unlink()


def declared():
    """Eight of the new devices have a name, and all have a ToS."""
    rails = range(1, 9)
    set_devices(1 + len(rails))
    guids = {n: (DEVICES / f"rxe{n}/node_guid").read_text().strip() for n in rails}
    DROP_IN.write_text("[device name=*]\nroce-tos = 106\n" + "".join(
        f"[device guid={guid}]\nname = rxe_rail{n}\n" for n, guid in guids.items()))
    ours, half, peer, scripted = [], [], [], []
    for _ in range(3):
        ours.append(one_burst(OURS, MOST, rails))
        peer.append(one_burst(PEER, MOST, []))
        half.append(one_burst(OURS, MOST // 2, rails))
        with site_script(guids):
            scripted.append(one_burst(PEER, MOST, rails))
    show_bursts("declared", ours, peer)
    show_bursts("scripted", ours, scripted)
    show("growth", {OURS: [run[0] for run in ours], PEER: [run[0] for run in half]})
    DROP_IN.unlink()


if __name__ == "__main__":
    with without_udev():
        sh("ip -batch -", input="".join(f"link add d-rxe{n} type dummy\n" for n in range(MOST)))
    for measure in (burst, declared, latency, memory):
        if measure.__name__ in sys.argv:
            measure()
