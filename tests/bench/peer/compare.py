#!/usr/bin/python3
"""Runs in the guest, and prints one line for each measure: medians, [quartiles] and the ratio."""
import contextlib
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import time
from pathlib import Path

DEVICES = Path("/sys/class/infiniband")
OURS, PEER = "rdma-stack", "rdma-ndd"
ROUNDS = 3


def sh(command, **options):
    helpers = 'for file in /opt/tests/helpers/*.sh; do . "$file"; done; set -e; '
    return subprocess.run(["bash", "-c", helpers + command], check=True, text=True, stdout=subprocess.PIPE,
                          **options).stdout


def settle():
    sh("udevadm settle --timeout 1500")


@contextlib.contextmanager
def running(daemon):
    """Only this daemon and its own udev rules are at work. Yields its process id."""
    if daemon == OURS:
        unit = "rdma-stack.service"
        sh("rm -rf /run/rdma-stack; path_on udev watcher; systemctl start " + unit)
    else:
        unit = "real-rdma-ndd.service"
        sh(f"systemd-run -q --collect -u {unit} --service-type notify /usr/sbin/rdma-ndd --systemd")
    yield int(sh("systemctl show -P MainPID " + unit))
    sh(f"systemctl stop {unit}; only_path none")


def make_links(count):
    present = len(list(Path("/sys/class/net").glob("d-rxe*")))
    sh("ip -batch -", input="".join(f"link add d-rxe{n} type dummy\n" for n in range(present, count)))


def change_devices(count):
    present = len(os.listdir(DEVICES))
    lines = [f"link add rxe{n} type rxe netdev d-rxe{n}\n" for n in range(present, count)]
    lines += [f"link delete rxe{n}\n" for n in range(count, present)]
    subprocess.run(["rdma", "-b", "-"], input="".join(lines), text=True, check=True)


def set_devices(count):
    """Without udev, which would take minutes over it."""
    sh("systemctl stop 'systemd-udevd*'")
    make_links(count)
    change_devices(count)
    sh("systemctl reset-failed; systemctl start systemd-udevd.service")


def spread(samples, unit):
    low, middle, high = statistics.quantiles(samples, method="inclusive") if len(samples) > 1 else samples * 3
    return f"{middle:.4g} {unit} [{low:.4g}, {high:.4g}]"


def show(title, unit, samples):
    """The first of the samples is ours, and is compared with each of the others."""
    ours, *others = samples
    print(title)
    for name in samples:
        base = statistics.median(samples[name])
        ratio = f"   ours = {statistics.median(samples[ours]) / base:.2f} x" if name in others and base else ""
        print(f"  {name:12}{spread(samples[name], unit)}{ratio}", flush=True)


def stopwatch(mode, count):
    return [float(line) / 1000 for line in sh(f"taskset -c 0 stopwatch {mode} {count}").split()]


def latency(counts=(1, 8, 128), rounds=ROUNDS):
    for count in counts:
        set_devices(count)
        samples = {OURS: [], PEER: [], "floor": []}
        each = 15 if count < 100 else 5
        for _ in range(rounds):
            socket.sethostname("fresh")
            samples["floor"] += stopwatch("floor", each)
            for daemon in (OURS, PEER):
                with running(daemon) as pid:
                    os.sched_setaffinity(pid, {0})
                    time.sleep(1 + count / 100)
                    samples[daemon] += stopwatch("rename", each)
        show(f"Host name change to the last description written, {count} devices", "ms", samples)


def large():
    latency([1024], rounds=1)


def field(pid, file, name):
    return sum(map(int, re.findall(rf"^{name}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M)))


def switches(pid):
    return field(pid, "status", r"\w+ctxt_switches")


def memory():
    set_devices(8)
    pss, private = {OURS: [], PEER: []}, {OURS: [], PEER: []}
    for daemon in (OURS, PEER) * 5:
        with running(daemon) as pid:
            stopwatch("rename", 5)
            time.sleep(2)
            pss[daemon].append(field(pid, "smaps_rollup", "Pss"))
            private[daemon].append(field(pid, "smaps_rollup", "Pss_Anon"))
    with running(PEER) as peer, running(OURS) as ours:
        time.sleep(3)
        pids = {OURS: ours, PEER: peer}
        before = {daemon: switches(pid) for daemon, pid in pids.items()}
        time.sleep(60)
        wake_ups = {daemon: [switches(pid) - before[daemon]] for daemon, pid in pids.items()}
    show("Memory (PSS), 8 devices", "KiB", pss)
    show("Of that, not backed by a file", "KiB", private)
    show("Wake-ups in 60 idle seconds", "", wake_ups)


def apply():
    set_devices(8)
    sh("rm -rf /run/rdma-stack; hostname node07; rdma-stack apply")
    Path("/run/loop.sh").write_text(
        'host=$(hostname -s)\nfor d in /sys/class/infiniband/*; do echo -n "$host ${d##*/}" >$d/node_desc; done\n')
    commands = {OURS: "rdma-stack apply", "empty": "empty", "shell loop": "sh /run/loop.sh"}
    samples = {name: [] for name in commands}
    for _ in range(10):
        # At random addresses, QEMU translates a program anew at each start, and that would be all that we measure.
        subprocess.run(["setarch", "-R", "taskset", "-c", "0", "hyperfine", "-N", "--warmup=2", "--runs=10",
                        "--export-json=/run/times", *commands.values()], check=True, capture_output=True)
        for name, result in zip(commands, json.loads(Path("/run/times").read_text())["results"]):
            samples[name] += [seconds * 1000 for seconds in result["times"]]
    show("apply with nothing to do, 8 devices", "ms", samples)


def writes():
    set_devices(0)
    counts = {}
    for daemon in (OURS, PEER):
        socket.sethostname("localhost")
        with running(daemon):
            counts[daemon] = [int(sh("""adapter_knob writes 0; pci_address 6 >/sys/bus/pci/drivers/labhca/bind; settle
                sleep 1; hostname node07; eventually described ibp0s6 'node07 ibp0s6'; settle; adapter_knob writes
                pci_address 6 >/sys/bus/pci/drivers/labhca/unbind; settle"""))]
    show("Writes from a nameless host's adapter appearing to its being named", "", counts)


def busy_seconds():
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


def add_at_once(count, pid):
    """Returns the seconds until all are named, and the CPU seconds of the whole guest and of the daemon."""
    def daemon_seconds():
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9

    start = time.monotonic(), busy_seconds(), daemon_seconds()
    change_devices(count)
    for name in os.listdir(DEVICES):
        while (DEVICES / name / "node_desc").read_text() != f"node07 {name}\n":
            time.sleep(0.05)
    named = time.monotonic()
    settle()
    return [end - begin for begin, end in zip(start, (named, busy_seconds(), daemon_seconds()))]


def burst():
    socket.sethostname("node07")
    set_devices(128)
    for count in (32, 128):
        results = {OURS: [], PEER: []}
        for daemon in (OURS, PEER) * ROUNDS:
            set_devices(0)
            with running(daemon) as pid:
                results[daemon].append(add_at_once(count, pid))
        for column, title in enumerate(("time until all are named", "CPU of the whole guest", "CPU of the daemon")):
            show(f"{count} devices added at once: {title}", "s",
                 {daemon: [run[column] for run in runs] for daemon, runs in results.items()})


if __name__ == "__main__":
    sh("only_path none")
    rows = {row.__name__: row for row in (writes, memory, apply, latency, burst, large)}
    for name in sys.argv[1:] or list(rows)[:-1]:
        rows[name]()
