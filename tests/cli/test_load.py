import pytest

VERBS = ["ib_uverbs", "rdma_ucm"]
INFINIBAND = VERBS + ["ib_umad", "ib_ipoib"]


def modules(host, *arguments):
    return host.json("load", *arguments)["modules"]


def test_no_hardware_loads_nothing_not_even_extras(host):
    host.configure("[modules]\nextra = ib_srp")
    host.bind("0000:01:00.0", "e1000e")
    host.write("sys/bus/pci/drivers/mlx5_core/bind", "")
    assert modules(host) == []


@pytest.mark.parametrize("device, expected", [
    (dict(link_layer="InfiniBand"), INFINIBAND),
    (dict(link_layer="Ethernet"), VERBS),
    (dict(link_layer="Ethernet", node_type="4: RNIC"), VERBS),
    (dict(link_layer="Unknown"), ["ib_uverbs"]),
    (dict(link_layer="Ethernet", driver="mlx5_core"), ["mlx5_ib"] + VERBS),
])
def test_modules_follow_the_ports_protocol(host, device, expected):
    host.add_device("dev0", **device)
    before = host.snapshot()
    assert modules(host) == expected
    assert host.snapshot() == before


def test_a_core_driver_gets_its_half_before_there_is_a_device(host):
    host.bind("0000:01:00.0", "mlx4_core")
    host.bind("0000:02:00.0", "ice")
    host.bind("0000:03:00.0", "i40e")
    assert modules(host) == ["irdma", "mlx4_ib"]
    assert modules(host, "0000:01:00.0") == ["mlx4_ib"]
    host.run("apply", "0000:01:00.0")


def test_extra_and_skip(host):
    host.add_device("dev0")
    host.configure("[modules]\nextra = ib_srp ib_umad ib_iser\nskip = ib-ipoib ib_iser")
    assert modules(host) == VERBS + ["ib_umad", "ib_srp"]


def test_rdma_cores_lists_replace_the_defaults(host):
    host.add_device("dev0")
    host.write("etc/rdma/modules/infiniband.conf", "\ufeff# ib_ipoib\r\n ib_umad \r\n")
    host.write("etc/rdma/modules/roce.conf", "not_for_this_host\n")
    assert modules(host) == VERBS + ["ib_umad"]
    host.write("etc/rdma/modules/rdma.conf", "ib_iser\n; rdma_ucm\nib_uverbs")
    assert modules(host) == ["ib_iser", "ib_uverbs", "ib_umad"]


def test_an_enabled_openibd_owns_the_modules(host):
    host.add_device("dev0")
    host.write("usr/lib/systemd/system/openibd.service", "")
    assert modules(host) == INFINIBAND
    host.link("etc/systemd/system/sysinit.target.wants/openibd.service", "usr/lib/systemd/system/openibd.service")
    host.configure("[modules]\nextra = ib_srp")
    assert modules(host) == ["ib_srp"]
    host.configure("[modules]\nmanage = yes")
    assert modules(host) == INFINIBAND
    host.configure("")
    host.write("etc/infiniband/openib.conf", "# Start at boot\nONBOOT=no\n")
    assert modules(host) == INFINIBAND


@pytest.mark.parametrize("command", ["/bin/true # CIS 1.1", "exit 0", "/usr/bin/false"])
def test_an_install_command_that_loads_nothing_denies_the_module(host, command):
    host.add_device("dev0")
    host.write("etc/modprobe.d/site.conf", f"install ib_ipoib {command}\n")
    assert {m["name"]: m["outcome"] for m in host.json("load")["outcomes"]}["ib_ipoib"] == "deny-listed"


def test_each_outcome_has_a_name(host):
    host.add_device("dev0")
    host.configure("[modules]\nextra = ib_srp ib_iser ib_isert")
    host.write("proc/sys/kernel/osrelease", "6.1.0\n")
    host.write("lib/modules/6.1.0/modules.builtin", "kernel/drivers/infiniband/core/rdma_ucm.ko\n")
    host.write("sys/module/ib_uverbs/initstate", "live\n")
    host.write("etc/modprobe.d/site.conf", "blacklist ib-ipoib\ninstall ib_srp /bin/false\n"
               "install ib_umad /sbin/modprobe --ignore-install ib_umad || /bin/true\n")
    host.write("proc/cmdline", "quiet module_blacklist=floppy,ib_iser\n")
    result = host.json("load")
    assert {m["name"]: m["outcome"] for m in result["outcomes"]} == {
        "ib_uverbs": "already-loaded", "rdma_ucm": "built-in", "ib_umad": "planned", "ib_ipoib": "deny-listed",
        "ib_srp": "deny-listed", "ib_iser": "deny-listed", "ib_isert": "planned"}
    assert result["changed"] is False


def test_load_clears_what_a_killed_restart_left(host):
    deny_list = host.root / "run/modprobe.d/00-rdma-stack-restart.conf"
    rules = host.root / "run/udev/rules.d/90-rdma-stack-restart.rules"
    host.write(deny_list, "blacklist ib_ipoib\n")
    host.write(rules, "# a comment\n")
    host.run("load", "--dry-run")
    assert deny_list.exists() and rules.exists()
    host.run("load")
    assert not deny_list.exists() and not rules.exists()


@pytest.mark.parametrize("driver, half", [("ionic", "ionic_rdma"), ("mana", "mana_ib"), ("idpf", "irdma")])
def test_newer_drivers_get_their_halves(host, driver, half):
    host.bind("0000:01:00.0", driver)
    assert modules(host) == [half]


def test_the_list_is_for_any_hardware_also_beside_openibd(host):
    host.link("etc/systemd/system/sysinit.target.wants/openibd.service", "usr/lib/systemd/system/openibd.service")
    host.configure("[modules]\nextra = ib_srp\nskip = qedr")
    listed = dict(line.split() for line in host.run("load", "--list").stdout.splitlines())
    assert [name for name, need in listed.items() if need == "required"] == INFINIBAND + ["ib_srp"]
    assert listed["mlx5_ib"] == "optional" and "qedr" not in listed
