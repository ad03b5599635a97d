"""What release 0.1.0 offered to scripts, and the files that it left on a host. Add to these lists; never take away.

Each release-*/ was written by that release in the guest, with tests/guest/record-release.sh.
"""
import fcntl
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BINARY, SOURCE, Host, run

WRITTEN = Path(__file__).with_name("release-0.1.0")

COMMON_FLAGS = "--json --quiet --verbose --root --help --version"
FLAGS = {
    "status": "",
    "find": "--first --print --join",
    "wait": "--timeout --all --address",
    "check": "--strict --format --ignore",
    "audit": "--hosts --format --via --timeout",
    "apply": "--lease-name --hook --dry-run",
    "describe": "--force --lease-name --dry-run",
    "load": "--dry-run",
    "restart": "--scope --stop-services --force --dry-run --timeout --step-timeout --resume --rollback --discard",
    "config": "",
    "watch": "",
}

FINDINGS = """config-invalid restart-pending module-not-loaded module-denied module-missing module-wrong-kernel
    hardware-without-device no-match watcher-not-running description-waiting description-wrong verbs-library-missing
    verbs-provider-missing memlock-low guid-zero port-init port-down link-1x link-narrow link-slow pcie-degraded
    firmware-mismatch ipoib-missing ipoib-pkey-missing ipoib-no-carrier ipoib-mtu-too-large subnet-overlap"""

PRINTED = "device:port,device,port,netdev,ip,guid,port-guid,node-guid,gid,gid-index,pkey-index,lid,state,protocol," \
          "pci,numa-node"

LOAD = {"": "version changed dry_run modules outcomes skipped_for_restart", "outcomes": "name needed_for outcome error"}
DESCRIBE = {"": "version changed dry_run devices deferred",
            "devices": "name description reason changed previous wanted error"}
PLACE = "switch switch_guid switch_port"

DUMP = """\
switchguid=0x2c90400000000(2c90400000000)
Switch\t4 "S-0002c90400000000"\t\t# "leaf" base port 0 lid 1 lmc 0
[1]\t"H-0002c90300000010"[1](2c90300000011) \t\t# "localhost mlx5_0" lid 2 4xSDR

caguid=0x2c90300000010
Ca\t1 "H-0002c90300000010"\t\t# "localhost mlx5_0"
[1](2c90300000011) \t"S-0002c90400000000"[1]\t\t# lid 2 lmc 0 "leaf" lid 1 4xSDR
"""

FUNCTION = "sys/devices/pci0000:00/0000:3b:00.0"
MODULES = {"ib_umad": "0 -", "ib_ipoib": "0 -", "rdma_ucm": "0 -", "mlx5_ib": "0 -", "ib_uverbs": "1 mlx5_ib,",
           "ib_core": "5 ib_umad,ib_ipoib,rdma_ucm,mlx5_ib,ib_uverbs,", "mlx5_core": "1 mlx5_ib,"}


def put(host, directory, files):
    for name, value in files.items():
        host.write(f"{directory}/{name}", f"{value}\n")


def list_modules(host, **changed):
    host.write("proc/modules", "".join(f"{name} 4096 {users} Live 0x0\n"
                                       for name, users in {**MODULES, **changed}.items()))


@pytest.fixture
def node(host):
    """Healthy but for its description. It is built here, so that no change to another test's host can weaken it."""
    device = host.add_device("mlx5_0", pci="0000:3b:00.0", driver="mlx5_core", guid="0002:c903:0000:0010")
    put(host, f"{device}/ports/1", {
        "phys_state": "5: LinkUp", "rate": "100 Gb/sec (4X EDR)", "lid": "0x11", "sm_lid": "0x1",
        "cap_mask": "0xa651e848", "pkeys/0": "0xffff", "gids/0": "fe80:0000:0000:0000:0002:c903:0000:0011"})
    put(host, FUNCTION, {"numa_node": 0})
    put(host, f"{FUNCTION}/net/ib0", {
        "type": 32, "ifindex": 2, "iflink": 2, "dev_port": 0, "carrier": 1, "mode": "datagram", "mtu": 2044,
        "address": "00:00:01:08:fe:80:00:00:00:00:00:00:00:02:c9:03:00:00:00:11"})
    host.link("sys/class/net/ib0", f"{FUNCTION}/net/ib0")
    host.link(f"{FUNCTION}/net/ib0/device", FUNCTION)
    host.write("sos_commands/networking/ip_-o_addr", "2: ib0    inet 10.0.0.1/16 scope global ib0\n")
    host.write("sys/class/infiniband_verbs/uverbs0/ibdev", "mlx5_0\n")
    host.link("sys/bus/pci/drivers/mlx5_core/module", "sys/module/mlx5_core")
    host.link("sys/bus/auxiliary/drivers/mlx5_ib.rdma/module", "sys/module/mlx5_ib")
    list_modules(host)
    return host


@pytest.mark.parametrize("command", FLAGS)
def test_flags(command):
    offered = set(re.findall(r"^  (--[a-z-]+)", run(command, "--help").stdout, re.M))
    assert set(f"{FLAGS[command]} {COMMON_FLAGS}".split()) <= offered


def test_the_restart_has_a_name_of_its_own(node):
    result = subprocess.run([Path(BINARY).with_name("rdma-stack-restart"), "--root", node.root, "--json"],
                            capture_output=True, check=True)
    assert json.loads(result.stdout)["outcome"] == "planned"


@pytest.mark.parametrize("code, line", [
    (0, ""),
    (0, "status --verbose mlx5_0"),
    (0, "find --first --join , --quiet active"),
    (0, "wait --all --address --timeout 0 ib0"),
    (0, "check --format text"),
    (0, "apply --dry-run --lease-name node08"),
    (0, "apply --hook dhclient --lease-name=$(bad)"),
    (0, "describe --force mlx5_0"),
    (0, "restart --scope stack --stop-services --dry-run --timeout 5 --step-timeout 5"),
    (0, "restart --force --scope=hardware mlx5_0"),
    (0, "restart --resume"),
    (0, "restart --rollback"),
    (0, "restart --discard"),
    (1, "status mlx5_9"),
    (1, "find mlx5_9"),
    (1, "wait --timeout 0 mlx5_9"),
    (1, "check mlx5_9"),
    (1, "check --strict"),
    (1, "apply mlx5_9"),
    (1, "restart mlx5_9"),
    (2, "no-such-command"),
    (2, "status --no-such-flag"),
    (2, "find"),
    (2, "find no-such-key=1"),
    (2, "describe --lease-name $(bad)"),
    (2, "audit /dev/null"),
    (3, "restart mlx5_0"),
])
def test_exit_codes(node, code, line):
    node.run(*line.split(), code=code)


@pytest.mark.parametrize("command, code", [("config", 2), ("apply", 2), ("status", 2), ("restart", 2), ("check", 1),
                                           ("find active", 0), ("wait", 0)])
def test_exit_codes_with_a_bad_configuration(node, command, code):
    node.configure("[description]\nno-such-key = 1\n")
    node.run(*command.split(), code=code)


def test_selectors(node):
    node.run("wait", "--timeout=0", *"""
        mlx5_0 mlx5_* mlx5_0:1 mlx5_0/1 name=mlx5_0 device=mlx5_0 port=1 0x0002c90300000010 guid=0002:c903:0000:0011
        node-guid=0x2c90300000010 port-guid=0002c90300000011 fe80::2:c903:0:11 gid=fe80::2:c903:0:11 prefix=fe80::
        pkey=0x7fff 3b:00.0 pci=0000:3b:00.0 ib0 netdev=ib* interface=ib0 10.0.0.1 ip=10.0.0.0/8 address=10.0.0.1
        active state=active infiniband protocol=infiniband infiniband,active,port=1""".split())
    for keyword in "roce", "iwarp", "opa", "state=down", "state=init", "state=armed":
        node.run("find", f"active,{keyword}" if "=" not in keyword else keyword, code=1)


def test_printed_fields(node):
    assert node.run("find", "ib0", "--print", PRINTED).stdout == (
        "mlx5_0:1 mlx5_0 1 ib0 10.0.0.1 0x0002c90300000011 0x0002c90300000011 0x0002c90300000010 "
        "fe80:0000:0000:0000:0002:c903:0000:0011 0 0 17 active infiniband 0000:3b:00.0 0\n")


@pytest.mark.parametrize("line, code, fields", [
    ("status", 0, {
        "": "version restart_pending devices",
        "devices": "name description description_reason wanted_description node_guid system_image_guid driver firmware "
                   "board_id pci_address numa_node ports",
        "devices.ports": "number state physical_state link_layer protocol rate_gbps width speed netdev port_guid lid "
                         "sm_lid active_mtu max_mtu gids pkeys",
        "devices.ports.gids": "index gid type netdev",
        "devices.ports.pkeys": "index pkey membership"}),
    (f"find ib0 --print {PRINTED}", 0, {
        "": "version ports",
        "ports": "device port netdev ip guid port_guid node_guid gid gid_index pkey_index lid state protocol pci "
                 "numa_node"}),
    ("wait", 0, {"": "version ready ports obstacles", "ports": "device port"}),
    ("check", 0, {"": "version findings", "findings": "id severity device port message advice"}),
    ("audit -", 1, {
        "": "version formats summary absent_hosts unreadable_lines adapters",
        "summary": "adapters problems switches routers aggregation_nodes unreadable_lines",
        "adapters": f"guid node_guid description problem current_description ports {PLACE}",
        "adapters.ports": f"number guid lid {PLACE}"}),
    ("load", 0, LOAD),
    ("describe", 0, DESCRIBE),
    ("apply", 0, {**LOAD, **DESCRIBE, "": f"{LOAD['']} {DESCRIBE['']}"}),
    ("restart", 0, {
        "": "version changed outcome scope devices links modules obstacles plan steps cause missing parameter_changes "
            "pending",
        "plan": "action target text"}),
    ("restart mlx5_0", 3, {"obstacles": "id message advice forceable"}),
    ("config", 0, {"": "version settings errors", "settings": "section key value origin"}),
], ids=lambda value: value.split()[0] if isinstance(value, str) else "")
def test_json_fields(node, line, code, fields):
    result = node.json(*line.split(), code=code, input=DUMP)
    for path, names in fields.items():
        value = result
        for name in filter(None, path.split(".")):
            value = value[name][0] if isinstance(value[name], list) else value[name]
        assert set(names.split()) <= set(value), path


def test_csv_columns_and_metrics(node):
    assert node.run("audit", "--format=csv", "-", input=DUMP, code=1).stdout.startswith(
        "guid,description,problem,switch,switch_guid,switch_port,current_description")
    assert {'rdma_stack_findings{severity="warning"} 1',
            'rdma_stack_finding{id="description-wrong",severity="warning",device="mlx5_0",port=""} 1'} <= set(
        node.run("check", "--format=prometheus").stdout.splitlines())


def test_finding_ids(node):
    node.run("check", "--ignore", ",".join(FINDINGS.split()))
    node.run("check", "--ignore", "no-such-finding", code=2)


def test_obstacle_ids(node):
    def obstacles(*arguments):
        return {obstacle["id"] for obstacle in node.json("restart", *arguments, code=3)["obstacles"]}

    assert obstacles("mlx5_0") == {"scope"}

    for pid, unit in (70, "session-3.scope"), (71, "opensm.service"):
        put(node, f"proc/{pid}", {"comm": "job", "status": "PPid:\t1\nUid:\t0", "cgroup": f"0::/system.slice/{unit}",
                                  "environ": "SSH_CONNECTION=10.0.0.9 50000 10.0.0.1 22\0", "fd/.keep": ""})
        (node.root / f"proc/{pid}/fd/3").symlink_to("/dev/infiniband/uverbs0")
    node.link("proc/self", "proc/70")
    put(node, "proc", {
        "net/route": "Iface Destination Gateway Flags\nib0 00000000 00000000 1 0 0 0 00000000 0 0 0",
        "self/mountinfo": "30 1 0:40 / / rw - nfs nas:/image rw,proto=rdma,addr=10.0.0.9\n"
                          "31 30 0:41 / /home rw - nfs nas:/home rw,proto=rdma,addr=10.0.0.9",
        "sys/kernel/osrelease": "6.1.0-1"})
    node.write("lib/modules/6.1.0-2/modules.dep", "")
    node.write("sys/kernel/config/target/srpt/0002:c903:0000:0011/tpgt_1/enable", "1\n")
    put(node, FUNCTION, {"sriov_numvfs": 1})
    node.link(f"{FUNCTION}/virtfn0", "sys/devices/pci0000:00/0000:3b:00.2")
    list_modules(node, nvidia_peermem="0 -", ib_uverbs="2 mlx5_ib,nvidia_peermem,", ib_ipoib="2 -")
    assert obstacles("--scope=hardware") >= {
        "process", "service", "storage", "kernel-user", "outside-module", "busy-module", "virtual-functions", "ssh",
        "default-route", "root-file-system", "module-file"}

    node.write("run/rdma-stack/restart.json", (WRITTEN / "restart.json").read_text())
    assert obstacles() == {"pending"}
    with open(node.root / "run/rdma-stack/restart.lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        assert obstacles() == {"running"}


def test_obstacle_ids_that_only_a_real_kernel_raises_are_in_the_manual():
    manual = (SOURCE / "docs/man/rdma-stack-restart.8").read_text().replace("\\-", "-")
    assert [name for name in ("module-version", "module-signature", "hung-call") if name not in manual] == []


@pytest.mark.parametrize("unit", ["rdma-stack.service", "rdma-stack-wait.service", "rdma-stack-wait@.service"])
def test_unit_names(unit):
    text = (SOURCE / f"units/{unit}.in").read_text()
    assert ("$WAIT_OPTIONS" if "wait" in unit else "watch") in re.search(r"^ExecStart=.*", text, re.M)[0]


def settings(host):
    return {(each["section"], each["key"]): each["value"] for each in host.json("config")["settings"]}


def test_the_releases_configuration_opens_whole(host):
    host.configure((WRITTEN / "rdma-stack.conf").read_text())
    assert settings(host).items() >= {
        ("description", "format"): "%h %d", ("description", "hostname"): None,
        ("description", "placeholders"): ["compute-image"], ("device 0000:00:07.0", "format"): "%h storage",
        ("device spare*", "manage"): False, ("modules", "manage"): None, ("modules", "extra"): ["ib_iser"],
        ("modules", "skip"): ["ib_srp"], ("restart", "services"): ["monitor"]}.items()


def test_format_codes_and_drop_ins(node):
    node.configure("[description]\nhostname = n.lab\nformat = %h %H %d %p %g %n %%\n", "rdma-stack.conf.d/site.conf")
    node.run("describe")
    assert node.text("mlx5_0").strip() == "n n.lab mlx5_0 0000:3b:00.0 0x0002c90300000010 1 %"


def key_of(host, device):
    """Under --root the release kept a record by the inode and the nanoseconds of its birth."""
    path = host.root / "sys/class/infiniband" / device
    inode, birth = subprocess.check_output(["stat", "-L", "--format", "%i %.9W", path], text=True).split()
    return int(inode) ^ int(birth[-9:]) << 32


@pytest.fixture
def upgraded(tmp_path):
    """The guest as the release left it. Each record gets the key of its device here, and nothing else changes."""
    host = Host(tmp_path)
    host.set_hostname("localhost")
    host.configure((WRITTEN / "rdma-stack.conf").read_text())
    state = (WRITTEN / "descriptions").read_text()
    for line in (WRITTEN / "devices").read_text().splitlines():
        inode, name, text = line.split(" ", 2)
        host.add_device(name, text, pci=f"0000:00:0{name[-1]}.0" if name.startswith("ibp") else False)
        assert f"\t{inode}\t" in state
        state = state.replace(f"device\t{inode}\t", f"device\t{key_of(host, name)}\t")
    host.write("run/rdma-stack/descriptions", state)
    shutil.copy(WRITTEN / "lease", host.root / "run/rdma-stack")
    return host


def test_the_releases_state_gives_the_hosts_name_and_the_override(upgraded):
    assert {device["name"]: device["reason"] for device in upgraded.json("describe")["devices"]} == {
        "ibp0s6": "ours", "ibp0s7": "ours", "ibp0s8": "override", "rxe0": "ours"}


def test_the_releases_state_tells_our_text_from_one_set_by_hand(upgraded):
    """Without the records, "rack 4" would pass for a factory's text."""
    upgraded.set_hostname("node08")
    upgraded.run("describe")
    assert [upgraded.text(name).strip() for name in ("ibp0s6", "ibp0s7", "ibp0s8", "rxe0")] == [
        "node08 ibp0s6", "node08 storage", "rack 4", "node08 rxe0"]


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_each_releases_pending_restart_can_be_resumed_or_rolled_back(upgraded, release):
    journal = WRITTEN.with_name(f"release-{release}") / "restart.json"
    shutil.copy(journal, upgraded.root / "run/rdma-stack")
    saved = json.loads(journal.read_text())
    assert upgraded.json("status")["restart_pending"]
    for way, load in ("--resume", "load"), ("--rollback", "load-as-before"):
        result = upgraded.json("restart", way)
        assert (result["outcome"], result["pending"], result["scope"]) == ("planned", True, "hardware")
        assert sorted(result["devices"]) == ["ibp0s6", "ibp0s7", "ibp0s8", "rxe0"]
        assert result["links"] == [link["name"] for link in saved["links"]]
        steps = [(step["action"], step["target"]) for step in result["plan"]]
        assert [name for action, name in steps if action == load] == [each["name"] for each in saved["modules"]][::-1]
        assert ("start", "monitor.service") in steps
