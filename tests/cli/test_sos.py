"""data/sos-extras covers all that --root reads. The real sos runs in the guest's site-sos scenario."""
import glob
import json
import os
import re
import shlex
import shutil
import subprocess
from fnmatch import fnmatch
from pathlib import Path

import pytest
import test_fault_matrix as declared
from adapters import add_infiniband, add_ipoib_child, add_link, add_roce, make_sample, put, set_port
from conftest import SOURCE, Host, run, system_calls
from guide_host import GuideHost

LINES = [line for line in (SOURCE / "data/sos-extras").read_text().splitlines() if line and line[0] != "#"]
GLOBS = [line.split()[0][2:] for line in LINES if line[0] == ":"]
COMMANDS = [line for line in LINES if line[0] != ":"]
OUTPUTS = "sos_commands/sos_extras/rdma-stack"
JOURNAL = "run/rdma-stack/restart.json"
READERS = [["check"], ["status", "--json"], ["config", "--from-host"]]

LEFT_OUT = {
    JOURNAL: "it may hold keys",
    "run/rdma-stack/*lock": "a copy has no holder",
    "sos_commands/*": "these are the commands' output",
    "proc/net/if_inet6": "it stands in for ip's output",
    "sys/devices/pci????:??/max_link_*": "a host bridge has no link",
    "usr/lib/os-release": "etc/os-release leads to it",
}


def save_listings(root, report):
    (report / OUTPUTS).mkdir(parents=True, exist_ok=True)
    for command in COMMANDS:
        if command.startswith("ls "):
            name = re.sub(r"[^\w./-]+", "_", command).replace("/", ".")
            listing = subprocess.run(command.replace(" /", " ").split(), cwd=root, capture_output=True).stdout
            (report / OUTPUTS / name).write_bytes(listing)


def bonded(root):
    """What the sample hosts lack: a bond, an IPoIB child, hooks, history, device files and a module's options."""
    host = Host(root)
    add_infiniband(host, "mlx5_0", "ib0", driver="mlx5_core")
    add_ipoib_child(host, "ib0.8001", "ib0", 0x8001)
    set_port(host, "mlx5_0", **{"counters/link_downed": 1, "hw_counters/out_of_buffer": 0})
    for number in (1, 2):
        add_roce(host, f"mlx5_{number}", f"eth{number}", driver="mlx5_core")
        set_port(host, f"mlx5_{number}", **{"gid_attrs/ndevs/0": "bond0"})
        put(host, f"sys/class/net/eth{number}", carrier_down_count=0)
    add_link(host, "bond0", lowers=["eth1", "eth2"], **{"bonding/slaves": "eth1 eth2", "bonding/active_slave": "eth1"})
    for number in range(3):
        host.write(f"sys/class/infiniband_verbs/uverbs{number}/ibdev", f"mlx5_{number}\n")
    host.write("dev/infiniband/uverbs0", "")
    host.link("sys/bus/pci/drivers/mlx5_core/module", "sys/module/mlx5_core")
    host.write("proc/modules", "ib_core 1 1 mlx5_ib, Live 0\nmlx5_core 1 1 mlx5_ib, Live 0\nmlx5_ib 1 0 - Live 0\n")
    put(host, "sys/module/mlx5_core", initstate="live", **{"parameters/prof_sel": 2})
    host.write("etc/modprobe.d/mlx5.conf", "options mlx5_core prof_sel=3\n")
    put(host, "proc", uptime="5000.00 1.00", **{"sys/kernel/osrelease": "6.1.0", "sys/kernel/random/boot_id": "b"})
    host.configure("[group all]\nports = mlx5_0 mlx5_1\nacs = off\nlimits = link_downed:3/1h pcie_correctable:9/1h\n")
    host.write("etc/rdma/rdma-stack.hooks.d/10-tune", "#!/bin/sh\n")
    (root / "etc/rdma/rdma-stack.hooks.d/10-tune").chmod(0o755)
    host.link("etc/rdma/rdma-stack.conf.d/masked.conf", "dev/null")
    # So that the records go by these inode numbers, as on a live host.
    save_listings(root, root)
    host.run("describe")
    host.run("sample")
    put(host, "proc", uptime="5600.00 1.00")
    set_port(host, "mlx5_0", **{"counters/link_downed": 9})
    host.set_text("mlx5_2", "set by hand")
    host.write(JOURNAL, "a secret")


HOSTS = {
    **{shape: lambda root, shape=shape: make_sample(shape, root) for shape in ["xdr-tray", "hgx", "bluefield"]},
    **{shape.__name__: lambda root, shape=shape: declared.make_host(root.parent, shape) for shape in declared.HOSTS},
    "bonded": bonded,
}


@pytest.fixture(params=HOSTS)
def root(request, tmp_path):
    HOSTS[request.param](tmp_path / "root")
    # Real sysfs has these everywhere, and the globs go through them for the sake of links.
    for found in (tmp_path / "root").glob("sys/class/infiniband/*/device"):
        (found / "driver").resolve().mkdir(parents=True, exist_ok=True)
        (found / "uevent").touch()
    for found in (tmp_path / "root").glob("sys/bus/*/drivers/*"):
        (found / "uevent").touch()
    for found in (tmp_path / "root").glob("sys/bus/pci/devices/*"):
        (found / "vendor").touch()
    return tmp_path / "root"


def matches(root):
    """sos goes into a directory that a glob names."""
    for pattern in GLOBS:
        for path in map(Path, glob.glob(f"{glob.escape(str(root))}/{pattern}")):
            assert not (path.is_dir() and pattern.startswith("sys/")), f"{pattern} names the directory {path}"
            yield from (file for file in [path, *path.glob("**/*")] if not file.is_dir())


def make_report(root, padded=False):
    """As sos does: each file, the links that lead to it, and the output of the commands."""
    report = root.with_name("padded" if padded else "report")
    copied = set()

    def copy_way_to(path):
        if path in copied or path == root:
            return
        copied.add(path)
        copy_way_to(path.parent)
        twin = report / path.parent.resolve().relative_to(root) / path.name
        twin.parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink() and not twin.is_symlink():
            twin.symlink_to(os.readlink(path))
            if path.is_dir():
                (report / path.resolve().relative_to(root)).mkdir(parents=True, exist_ok=True)
        elif path.is_file():
            shutil.copy2(path, twin)
            if padded and twin.is_relative_to(report / "sys"):
                os.truncate(twin, 4096)

    for file in matches(root):
        copy_way_to(file)
    save_listings(root, report)
    for addresses in root.glob("sos_commands/networking/ip_-o_addr"):
        shutil.copy(addresses, report / OUTPUTS)
    return report


@pytest.mark.tools
def test_each_file_that_root_looks_for_is_saved(root):
    """Also those that this host lacks, by putting them there."""
    calls = [call for reader in READERS
             for call in system_calls(root, *reader, code=run("--root", root, *reader, code=None).returncode)]
    opened = {path for call in calls if "O_DIRECTORY" not in call and "O_PATH" not in call
              for path in re.findall(r'openat2\(\d+, "/(.*?)"', call)}
    assert any(path.endswith("/ports/1/state") for path in opened)
    wanted = set()
    for path in opened:
        file = (root / path).resolve()
        is_of_no_function = fnmatch(file.parent.name, "*:??.?") and not file.parent.exists()
        if not is_of_no_function and not any(fnmatch(str(file.relative_to(root)), each) for each in LEFT_OUT):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch()
            wanted.add(file)
    lacking = wanted - {file.resolve() for file in matches(root)}
    assert not lacking, "add to data/sos-extras: " + " ".join(sorted(str(file.relative_to(root)) for file in lacking))


def test_a_report_gives_the_hosts_own_answers_also_when_tar_has_padded_it(root):
    def answers(directory):
        results = [run("--root", directory, "--json", command, code=None).stdout for command in ("check", "status")]
        return "".join(results).replace(str(directory), "").splitlines()

    own = answers(root)
    assert answers(make_report(root)) == own
    assert answers(make_report(root, padded=True)) == own


def test_a_report_has_the_history_and_tells_of_the_journal_without_holding_it(tmp_path):
    bonded(tmp_path / "root")
    report = make_report(tmp_path / "root")
    assert not [file for file in report.glob("**/*") if file.is_file() and b"a secret" in file.read_bytes()]
    findings = json.loads(run("--root", report, "--json", "check", code=1).stdout)["findings"]
    assert {"restart-pending", "counter-limit"} <= {finding["id"] for finding in findings}


@pytest.mark.parametrize("command", [command for command in COMMANDS if "rdma-stack " in command])
def test_our_commands_change_nothing_and_no_warning_spoils_their_json(tmp_path, command):
    node = GuideHost(tmp_path)
    node.write(JOURNAL, "{}")
    node.configure("[description]\nformt = %h\n")
    before = node.snapshot()
    (node.programs / "sh").symlink_to("/bin/sh")
    output = subprocess.run(shlex.split(command), env={**os.environ, "PATH": str(node.programs)}, text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
    assert output and "has no option" not in output
    assert "--json" not in command or json.loads(output)["version"] == 1
    assert node.snapshot() == before


def test_status_says_what_a_vendor_asks(host):
    def identity():
        status = host.json("status")
        return [status["hostname"], status["kernel_release"],
                *((device["driver_version"], device["serial_number"]) for device in status["devices"])]

    host.write("proc/sys/kernel/osrelease", "6.8.0-41\n")
    card = add_infiniband(host, "mlx5_0", "ib0", driver="mlx5_core")
    host.link(f"{add_infiniband(host, 'mlx5_1', 'ib1', driver='mlx5_core')}/physfn", card)
    host.add_device("rxe0", pci=False)
    host.link("sys/bus/pci/drivers/mlx5_core/module", "sys/module/mlx5_core")
    assert identity() == ["node07", "6.8.0-41", ("6.8.0-41", None), ("6.8.0-41", None), (None, None)]
    host.write(f"{card}/vpd", b"\x82\x02\x00CX\x90\x16\x00PN\x04SN\x01xSN\x0cMT2231X0001 \x78")
    put(host, "sys/module/mlx5_core", taint="OE")
    assert identity()[2:] == [(None, "MT2231X0001"), (None, "MT2231X0001"), (None, None)]
    put(host, "sys/module/mlx5_core", version="24.10-1.1.4")
    assert identity()[2] == ("24.10-1.1.4", "MT2231X0001")
