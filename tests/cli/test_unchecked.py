"""Nothing passes that was not checked: groups that miss their host, unread files, and hardware out of sight."""
import os
import re
import resource
import subprocess

import pytest
from adapters import add_infiniband, add_link, add_roce, make_sample, put, remove, set_device, set_link, set_port
from conftest import BINARY, Host, run
from test_expectations import RAILS, unplug

PRODUCT = "sys/class/dmi/id/product_name"
PORTS = f"ports = {' '.join(RAILS)}\n"


@pytest.fixture
def hgx(host):
    make_sample("hgx", host.root)
    return host


@pytest.fixture
def pair(host):
    """Two rails, which is enough for most."""
    for rail in range(2):
        add_infiniband(host, f"mlx5_{rail}", f"ib{rail}", pci=RAILS[rail])
    host.write(PRODUCT, "XE9680\n")
    return host


def findings(host, *arguments, code=1):
    return host.json("check", *arguments, code=code)["findings"]


def ids(host, *arguments, code=1):
    return [finding["id"] for finding in findings(host, *arguments, code=code)]


def wait(host, *arguments, code):
    return host.run("wait", "--timeout=0", *arguments, code=code).stderr


def entries_ok(host, *arguments):
    metrics = host.run("check", "--format=prometheus", *arguments, code=None).stdout
    return "".join(re.findall(r"^rdma_stack_group_entry_ok.* (\d)$", metrics, re.M))


@pytest.mark.parametrize("ports", [PORTS, "ports = infiniband\n"])
def test_every_machine_line_misses(hgx, ports):
    hgx.configure("[group compute]\nmachine = HGX B2OO*\n" + ports)
    unplug(hgx, "mlx5_3")
    finding, = findings(hgx)
    assert (finding["id"], finding["severity"], finding["group"]) == ("group-not-applied", "error", "compute")
    assert re.search(r'rdma-stack.conf:2\) does not fit this host, "HGX B200 8-GPU"', finding["message"])
    assert finding["message"] in wait(hgx, code=1)
    assert 'finding{id="group-not-applied",severity="error"' in hgx.run("check", "--format=prometheus", code=1).stdout
    wait(hgx, "ib0", code=0)


def test_a_typo_in_the_first_of_two_drafted_groups(hgx):
    hgx.configure(hgx.run("config", "--from-host").stdout.replace("machine = HGX", "machine = HXG", 1))
    unplug(hgx, "mlx5_3")
    assert [(f["id"], f["group"]) for f in findings(hgx)] == [("group-not-applied", "infiniband400")]
    assert "7 of the group's 8 ports" in wait(hgx, code=1)
    assert "No problems" not in hgx.run("check", "--ignore=group-not-applied").stdout
    for rail in [0, 1, 2, 4, 5, 6, 7]:
        set_port(hgx, f"mlx5_{rail}", state="2: INIT")
    assert "7 of the group's 8 ports" in wait(hgx, code=1)


def test_another_kind_of_node_is_declared_in_three_lines(pair):
    pair.configure("[group compute]\nmachine = HGX*\n" + PORTS)
    assert ids(pair) == ["group-not-applied"]
    pair.configure("[group login]\nmachine = XE9680\nports = infiniband\n", "rdma-stack.conf.d/login.conf")
    assert pair.run("check", "--strict").stdout == "No problems found.\n"
    wait(pair, code=0)


def test_a_node_with_no_port_or_with_a_spare_is_not_missed(host):
    host.write(PRODUCT, "XE9680\n")
    host.configure("[group compute]\nmachine = HGX*\n" + PORTS + "[group login]\nmachine = R*\nports = ib0")
    assert ids(host, code=0) == []
    add_infiniband(host, "mlx5_0", "ib0", pci=RAILS[0])
    add_infiniband(host, "spare", "ib1", pci=RAILS[1])
    host.write(PRODUCT, "R760\n")
    assert ids(host, code=0) == []


@pytest.mark.parametrize("lines, product", [
    ("machine = ThinkSystem SR650 -[7X06CTO1WW]-", "ThinkSystem SR650 -[7X06CTO1WW]-"),
    ("machine = DGX H100\nmachine = XE96*", "DGX H100"),
    ("machine = DGX H100\nmachine = XE96*", "XE9680"),
])
def test_a_machine_line_fits(pair, lines, product):
    pair.write(PRODUCT, product + "\n")
    pair.configure(f"[group a]\n{lines}\nports = ib0 ib1 ib2")
    for _ in range(2):
        assert ids(pair) == ["expected-port"]
        pair.configure(pair.run("config").stdout)


def test_a_machine_line_is_one_value(pair):
    pair.configure("[group a]\nmachine = DGX XE9680\nports = ib0 ib1")
    assert ids(pair) == ["group-not-applied"]


@pytest.mark.parametrize("spoil", [
    lambda host: host.link("etc/rdma/rdma-stack.conf.d/groups.conf", "site/gone"),
    lambda host: (host.root / "etc/rdma/rdma-stack.conf.d/groups.conf").mkdir(parents=True),
    lambda host: host.configure("[modules]\n".encode("utf-16"), "rdma-stack.conf.d/groups.conf"),
], ids=["dangling link", "directory", "UTF-16"])
def test_a_file_that_cannot_be_read_holds_the_node_but_not_its_modules(pair, spoil):
    spoil(pair)
    assert "groups.conf" in wait(pair, code=2)
    assert ids(pair, "--ignore", "config-invalid") == ["config-invalid"]
    assert "ib_umad" in pair.json("load", code=2)["modules"]
    pair.configure("[group a]\nports = ib0")
    assert "groups.conf" in pair.run("find", "--each", "@a", code=1).stderr


@pytest.mark.parametrize("most", [5, 6, 7])
def test_wait_with_few_file_descriptors_never_passes_a_lost_rail(pair, most):
    pair.configure("[group a]\nports = ib0 ib1 ib2", "rdma-stack.conf.d/groups.conf")
    result = pair.run("wait", "--timeout=0", code=None, env=dict(os.environ, ASAN_OPTIONS="detect_leaks=0"),
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (most, most)))
    assert result.returncode != 0
    assert ("Too many open files" if most == 5 else "ib2") in result.stderr


def test_a_group_in_a_group_keeps_its_rules(hgx):
    hgx.configure("[group compute]\nports = infiniband\ncount = 8\n[group storage]\nports = front0 front1\n"
                  "[group all]\nports = @compute @storage")
    assert (ids(hgx, "@all", code=0), entries_ok(hgx)) == ([], "11111")
    assert len(hgx.run("find", "--each", "@all,active").stdout.split()) == 10
    unplug(hgx, "mlx5_3")
    assert [f["message"] for f in findings(hgx, "@all")] == ["group compute has 7 ports; expected 8"]
    assert "7 of the 8 ports of group compute" in hgx.run("find", "--each", "@all,active", code=1).stderr
    assert "7 of its 8" in wait(hgx, "@all", code=1)
    assert entries_ok(hgx) == "01101"


def test_an_entry_may_take_a_part_of_an_inner_group(hgx):
    hgx.configure(f"[group compute]\n{PORTS}count = 8\n[group left]\nports = @compute,numa=0")
    assert len(hgx.run("find", "--each", "@left,active").stdout.split()) == 4
    wait(hgx, "@left", code=0)


def test_each_wants_all_ports_of_an_entry_active(pair):
    pair.configure("[group a]\nports = infiniband")
    set_port(pair, "mlx5_1", state="2: INIT")
    assert "lacks mlx5_1:1" in pair.run("find", "--each", "@a,active", code=1).stderr


@pytest.mark.parametrize("lines", ["firmware = 20.* \\\nrate=400", "ports = ib0 ib1 \\\nrate=400",
                                   "limits = link_downed:9 \\\n  rate:400"])
def test_a_key_after_a_backslash_holds(pair, lines):
    pair.configure(f"[group a]\nports = ib0 ib1\n[group a]\n{lines}")
    assert ids(pair).count("expected-rate") == 2


@pytest.mark.parametrize("lines, error", [
    ("firmware = 20.*\n  rate 400", ':4: expected key = value, found "rate 400"'),
    ("  rate 400", ':3: expected key = value, found "rate 400"'),
    ("firmware = 20.* rate=400", ':3: expected versions, globs or a least version'),
    ("firmware = 20.* rate:400", 'found "rate:400"'),
    ("firmware = 20.*\n  rate400", 'found "rate400"'),
    ("firmware = 20.*\n  rtae 400", 'found "rtae"'),
    *[(f"firmware = {value}", ":3: expected versions") for value in [">20.1", "<=20.1", ">=20.*", ">=", "\u226520.1"]],
])
def test_what_a_list_would_swallow_or_never_match_is_named(pair, lines, error):
    pair.configure(f"[group a]\nports = ib0 ib1\n{lines}")
    assert error in wait(pair, code=2)
    assert ids(pair, "--ignore=config-invalid") == ["config-invalid"]
    assert "ib_umad" in pair.json("load", code=2)["modules"]


@pytest.mark.parametrize("least, firmware, code", [
    (">=28.43.1014", "28.43.1014", 0), (">=28.43.1014", "28.100.2", 0), (">= 28.43", "28.43.0002 (MT_01)", 0),
    (">=28.43.1014", "28.43.999", 1), (">=28.43.1014", "28.9.2000", 1), (">=28.43.1", "28.43", 1),
    (">=0", "N/A", 1), (">=1.117.1-a-63", "1.117.1-a-7", 1), ("22.* >=28.43", "22.1.1", 0),
    (">=28.43.1014 >=20.39.1002", "28.10.1000", 1), (">=28.43.1014 >=20.39.1002", "20.40.1", 0),
])
def test_a_least_firmware(pair, least, firmware, code):
    pair.configure(f"[group a]\nports = ib0\nfirmware = {least}")
    set_device(pair, "mlx5_0", fw_ver=firmware)
    assert ids(pair, code=code) == ["expected-firmware"] * code


def test_a_file_that_is_passed_over_is_named(pair):
    for name in ["groups.conf.txt", "GROUPS.CONF", "a.conf.rpmsave", "a.conf~", "a.conf.disabled", "README.md",
                 ".a.swp"]:
        pair.configure("[group a]\nports = ib9", f"rdma-stack.conf.d/{name}")
    for name in ["10-tune", "10-tune.dpkg-old", "20-off.disabled", "README"]:
        pair.configure("#!/bin/sh\n", f"rdma-stack.hooks.d/{name}")
    found = findings(pair, "--strict")
    assert {(f["id"], f["severity"]) for f in found} == {("config-ignored", "warning")}
    assert sorted(re.search(r"\.d/(\S+): ", f["message"])[1] for f in found) == [
        "10-tune", "GROUPS.CONF", "groups.conf.txt"]
    assert pair.run("config").stderr.count("[config-ignored]") == 3


def test_a_directory_of_hooks_that_cannot_be_read_is_named(pair):
    pair.link("etc/rdma/rdma-stack.hooks.d", "site/hooks")
    assert ids(pair, "--strict") == ["config-ignored"]


@pytest.mark.parametrize("command", ["check --strict", "wait", "status", "config", "apply"])
def test_an_empty_directory_is_no_host(tmp_path, command):
    assert "no directory sys" in run("--root", tmp_path, *command.split(), code=2).stderr
    assert os.listdir(tmp_path) == []


@pytest.mark.tools
def test_only_the_copys_command_line_denies_a_module(pair, tmp_path):
    """The binary runs in a mount namespace whose /proc/cmdline denies two modules."""
    (tmp_path / "cmdline").write_text("ro modprobe.blacklist=ib_umad,ib_ipoib\n")
    pair.write("proc/cmdline", "ro modprobe.blacklist=ib_ipoib\n")
    pair.write("proc/modules", "ib_uverbs 1 0 - Live 0x0\nrdma_ucm 1 0 - Live 0x0\n")
    result = subprocess.run(["unshare", "--map-root-user", "--mount", "sh", "-c",
                             'mount --bind "$1" /proc/cmdline && exec "$2" --root "$3" check', "sh",
                             tmp_path / "cmdline", BINARY, pair.root], capture_output=True, text=True)
    assert re.findall(r"(ib_\w+), needed.*\[(.*)\]", result.stdout) == [
        ("ib_umad", "module-not-loaded"), ("ib_ipoib", "module-denied")], result.stderr


def test_status_has_a_row_for_a_missing_rail(hgx):
    hgx.configure("[group compute]\n" + PORTS + "[group counted]\nports = infiniband\ncount = 8")
    unplug(hgx, "mlx5_3")
    rows = hgx.run("status", "@compute").stdout.splitlines()[1:]
    assert len(rows) == 8 and re.fullmatch(rf"{RAILS[3]} +missing .* group compute, entry 3", rows[7])
    assert re.search(rf"^{RAILS[3]}\n +State +missing", hgx.run("status", "--verbose", "@compute").stdout, re.M)
    assert re.search(r"^@counted +missing .* 7 of 8 ports$", hgx.run("status", "@counted").stdout, re.M)


@pytest.mark.parametrize("entry, spoil, cause", [
    (f"{RAILS[1]},prefix=fe80::", lambda host: set_port(host, "mlx5_1", **{"gids/0": "fec0::1", "gids/1": "fec0::"}),
     "mlx5_1:1 is there, but does not meet prefix=fe80::"),
    ("pkey=0x8001,ib1", lambda host: None, "mlx5_1:1 is there, but does not meet pkey=0x8001"),
    (RAILS[1], lambda host: remove(host, "sys/class/infiniband/mlx5_1"), "is there, but has no RDMA device"),
])
def test_the_advice_names_the_condition_that_failed(pair, entry, spoil, cause):
    pair.configure(f"[group a]\nports = {entry}")
    spoil(pair)
    finding, = findings(pair)
    assert cause in finding["message"] and "lspci" not in finding["advice"]
    assert cause in wait(pair, code=1) and cause in wait(pair, "@a", code=1)


def test_an_entry_that_can_never_match_is_named_with_its_line(pair):
    pair.configure("[group a]\nports = ib0 mlx5_1:2")
    finding, = findings(pair)
    assert "mlx5_1 has no port 2" in finding["message"] and finding["advice"].endswith("rdma-stack.conf:2.")


def test_fail_on_fails_whatever_the_severity(pair):
    set_port(pair, "mlx5_1", state="1: DOWN", lid="0x0")
    assert pair.run("check", "--strict", "--fail-on", "link-1x").stdout == "No problems found.\n"
    for options in [[], ["--quiet"]]:
        output = pair.run("check", "--fail-on", "link-1x,port-down", *options, code=1).stdout
        assert output.startswith("info: mlx5_1:1") and "No problems" not in output
    assert 'did you mean "link-1x"' in pair.run("check", "--fail-on", "link1x", code=2).stderr
    pair.run("check", "--fail-on", "link-1x", "--ignore", "link-1x", code=2)


def test_what_was_not_checked_is_never_no_problem(host):
    add_roce(host, "mlx5_0", "eth0")
    host.configure("[device mlx5_0]\npfc = 3")
    assert ids(host, "--strict") == ["cannot-check"]
    output = host.run("check", "--ignore=cannot-check").stdout
    assert output == "Nothing failed, but not all that is declared was checked.\n"


def test_a_named_port_with_no_state_fails(pair):
    set_port(pair, "mlx5_1", state="")
    assert ids(pair, "ib1") == ["port-down"]


@pytest.mark.tools
def test_entries_that_name_interfaces_cost_little_more_than_those_that_name_devices(host):
    for number in range(40):
        add_roce(host, f"dev{number}", f"eth{number}")
    costs = []
    for entry in ["dev{}", "eth{}", "netdev=eth{}"]:
        host.configure("[group a]\nports = " + " ".join(entry.format(number) for number in range(40)))
        costs.append(len(host.system_calls("wait")))
    assert max(costs) < 2 * costs[0], costs


@pytest.mark.tools
def test_sections_for_other_hosts_cost_check_no_reads(pair):
    before = len(pair.system_calls("check", "--quiet"))
    pair.configure("".join(f"[device {0xabc0000 + number:#x}]\nroce-tos = 106\n" for number in range(500)))
    assert len(pair.system_calls("check", "--quiet")) < before + 300


@pytest.mark.tools
def test_missing_soft_devices_cost_check_a_few_reads_each(host):
    costs = []
    for count in [10, 100]:
        for number in range(count):
            put(host, f"sys/class/infiniband/other{number}", parent=f"d{number}", node_desc=f"node07 other{number}")
        host.configure("".join(f"[soft rxe{number}]\nnetdev = eth{number}\n" for number in range(count)))
        costs.append(len(host.system_calls("check", "--quiet")))
    assert costs[1] < 11 * costs[0], costs


class Pods(Host):
    """A switchdev tray in exclusive mode. Its virtual functions are mlx5_6 to mlx5_9."""

    CARDS = ["0000:03:00.0", "0002:03:00.0", "0010:03:00.0", "0012:03:00.0"]
    FUNCTIONS = [card[:-1] + "2" for card in CARDS]

    def __init__(self, root):
        super().__init__(root)
        make_sample("switchdev-tray", root)
        put(self, "sys/module/ib_core/parameters", netns_mode="N")
        for rail in range(4):
            set_link(self, f"uplink{rail}", speed=400000)
        for file in (root / "sys/class/infiniband_verbs").iterdir():
            device = (file / "ibdev").read_text().strip()
            self.link(f"{file}/device", (root / f"sys/class/infiniband/{device}/device").resolve())

    def give_to_a_pod(self, rail):
        function = f"sys/bus/pci/devices/{self.FUNCTIONS[rail]}"
        for path in [f"sys/class/infiniband/mlx5_{rail + 6}", f"sys/class/net/rail{rail}",
                     f"{function}/infiniband/mlx5_{rail + 6}", f"{function}/net/rail{rail}"]:
            remove(self, path)


@pytest.fixture
def pods(tmp_path):
    return Pods(tmp_path / "root")


@pytest.mark.parametrize("speed", [-1, 4294967295, 65535])
def test_an_uplink_of_unknown_speed_has_no_rate(pods, speed):
    pods.configure("[group uplinks]\nports = uplink0\nrate = 50")
    assert findings(pods, code=0) == []
    set_link(pods, "uplink0", speed=speed)
    assert "uplink uplink0: the rate is unknown; expected 50 Gb/s" in pods.run("check", code=1).stdout


@pytest.mark.parametrize("ports", [" ".join(Pods.FUNCTIONS), "mlx5_6 mlx5_7 mlx5_8 mlx5_9", "mlx5_[6-9]"])
def test_a_virtual_function_in_a_pod_counts_as_present(pods, ports):
    pods.configure(f"[group vfs]\nports = {ports}\ncount = 4\nrate = 400\n[device {Pods.FUNCTIONS[1]}]\nmanage = yes")
    pods.give_to_a_pod(1)
    assert [(f["id"], f["severity"]) for f in findings(pods, "--strict", code=0)] == [("port-elsewhere", "info")] * 2
    assert "No problems" not in pods.run("check").stdout
    assert "0" not in entries_ok(pods)
    wait(pods, code=0)
    wait(pods, "@vfs", code=0)
    assert re.search(r"^mlx5_7 +elsewhere ", pods.run("status", "@vfs").stdout, re.M)
    assert "mlx5_7" not in pods.run("find", "@vfs").stdout
    assert "another network namespace" in pods.run("find", "--each", "@vfs", code=1).stderr
    wait(pods, "mlx5_7", code=1)

    remove(pods, "sys/class/infiniband_verbs/uverbs5")
    assert "expected-port" in ids(pods)
    wait(pods, code=1)


def test_a_node_with_only_uplinks_is_missed_too(pods):
    for rail in range(4):
        pods.give_to_a_pod(rail)
    for device in ["mlx5_4", "mlx5_5"]:
        remove(pods, f"sys/class/infiniband/{device}")
    pods.configure("[group a]\nmachine = BG300*\nports = uplink0 uplink1")
    assert "group-not-applied" in ids(pods)
    pods.configure("[group a]\nmachine = GB300*\nports = uplink0 uplink1")
    assert "only switchdev uplinks" in pods.run("find", "--each", "@a,active", code=1).stderr


def test_in_shared_mode_no_device_is_elsewhere(pods):
    pods.configure(f"[group vfs]\nports = {Pods.FUNCTIONS[1]}")
    pods.give_to_a_pod(1)
    put(pods, "sys/module/ib_core/parameters", netns_mode="Y")
    assert ids(pods) == ["expected-port"]


def test_status_shows_the_parent_and_the_mode(pods):
    status = pods.json("status", "mlx5_0", "mlx5_6")
    assert status["namespace_mode"] == "exclusive"
    assert [device["parent_pci_address"] for device in status["devices"]] == [None, Pods.CARDS[0]]
    assert re.search(f"Parent function +{Pods.CARDS[0]}\n +Namespace mode +exclusive",
                     pods.run("status", "--verbose", "mlx5_6").stdout)


def test_a_draft_holds_while_pods_come_and_go(pods):
    pods.give_to_a_pod(0)
    pods.configure(pods.run("config", "--from-host").stdout)
    assert ids(pods, "--strict", code=0) == []
    pods.give_to_a_pod(1)
    set_port(pods, "mlx5_8", state="1: DOWN")
    pods.run("check")
    wait(pods, code=0)
    set_link(pods, "uplink3", carrier=0)
    assert "uplink3" in findings(pods)[0]["message"]


@pytest.mark.parametrize("entry, judged", [("0000:03:00.0", 4), ("mlx5_0", 4), ("p2", 1), ("netdev=p*", 3)])
def test_a_switchdev_card_is_judged_by_its_uplinks(pods, entry, judged):
    card = (pods.root / f"sys/bus/pci/devices/{Pods.CARDS[0]}").resolve().relative_to(pods.root)
    for plane in range(1, 4):
        add_link(pods, f"p{plane}", str(card), phys_port_name=f"p{plane}", speed=400000)
    pods.configure(f"[group rails]\nports = {entry} rail0\ncount = {judged + 1}\nrate = 400\nfirmware = 40.*")

    assert pods.run("check", "--strict", "--verbose").stdout == "No problems found.\n"
    assert wait(pods, code=0) == wait(pods, "@rails", code=0) == wait(pods, entry, code=0) == ""
    assert pods.run("find", "--each", "@rails,active").stdout == "mlx5_6:1\n"
    assert len(re.findall(r"^mlx5_0 +active +400 Gb/s +uplink ", pods.run("status", "@rails").stdout, re.M)) == judged
    assert entries_ok(pods) == "11"

    set_link(pods, "p2", speed=200000)
    assert ids(pods) == ["expected-rate"]
    set_link(pods, "p2", carrier=0)
    for selectors in [[], ["@rails"], [entry]]:
        assert [(f["id"], f["device"], f["port"]) for f in findings(pods, *selectors)] == [
            ("port-down", "mlx5_0", None)]
        assert "p2 is down" in wait(pods, "--all", *selectors, code=1)
    pods.run("find", "--each", "@rails,active", code=1)
    assert re.search(r"^mlx5_0 +down +- +uplink +p2 ", pods.run("status", "@rails").stdout, re.M)
    assert entries_ok(pods) == "01"


@pytest.mark.parametrize("entry", [RAILS[0], "mlx5_0", "eth0"])
def test_a_card_with_roce_off_is_no_switchdev_card(host, entry):
    add_roce(host, "mlx5_0", "eth0", pci=RAILS[0])
    set_link(host, "eth0", phys_port_name="p0")
    for table in ["gids", "gid_attrs"]:
        remove(host, f"sys/class/infiniband/mlx5_0/ports/1/{table}")
    set_port(host, "mlx5_0", cap_mask="0x00000000")
    host.configure(f"[group a]\nports = {entry}")
    assert "mlx5_0 has no port that a job can use" in findings(host)[0]["message"]
    wait(host, code=1)
