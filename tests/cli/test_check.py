"""Each test starts from a healthy host, and compares all findings, so a false alarm fails it too."""
import re
import struct

import pytest
from adapters import (MODULES, ZERO_GID, add_infiniband, add_ipoib_child, add_link, add_roce, put, remove,
                      set_addresses, set_device, set_function, set_gid, set_link, set_modules, set_port)

DOWN = dict(state="1: DOWN", phys_state="2: Polling", rate="2.5 Gb/sec (1X SDR)", lid="0xffff")


@pytest.fixture
def host(host):
    add_infiniband(host, "a", "ib0", pci="0000:3b:00.0")
    add_infiniband(host, "b", "ib1", pci="0000:86:00.0")
    return host


def expect(host, *wanted, select=(), saying=""):
    """Each wanted finding is "SEVERITY ID [DEVICE[:PORT]]"."""
    code = int(any(finding.startswith("error") for finding in wanted))
    findings = host.json("check", *select, code=code)["findings"]
    assert [f"{f['severity']} {f['id']} {f['device']}:{f['port']}".replace(":None", "").replace(" None", "")
            for f in findings] == list(wanted)
    assert all(finding["message"] and finding["advice"] for finding in findings)
    assert saying in " ".join(finding["message"] for finding in findings)


def make_virtual(host, device):
    host.link(f"sys/class/infiniband/{device}/device/physfn", "sys/devices/pci0000:00/0000:3b:00.0")


def test_a_healthy_host_is_left_untouched(host):
    before = host.snapshot()
    expect(host)
    assert host.snapshot() == before


def test_missing_evidence_is_no_finding(host):
    for path in ["proc", "sys/class/net", "sys/bus"]:
        remove(host, path)
    host.add_device("bare")
    host.link("sys/class/infiniband/dangling", "sys/devices/gone")
    expect(host)


def test_severities_decide_output_and_exit_code(host):
    set_port(host, "b", **DOWN)
    assert host.run("check", "--strict").stdout == "No problems found.\n"
    assert "info: b:1: the port is down" in host.run("check", "--verbose").stdout
    set_device(host, "a", node_guid="0000:0000:0000:0000")
    assert re.fullmatch(r"warning: a: .* \[guid-zero\]\n  For a .*\n", host.run("check").stdout)
    assert host.run("check", "--quiet").stdout == ""
    assert re.fullmatch(r"warning: .*\n", host.run("check", "--quiet", "--strict", code=1).stdout)
    lines = host.run("check", "--quiet", "--strict", "a", "b", code=1).stdout
    assert re.fullmatch(r"error: b:1: .*\nwarning: a: .*\n", lines)
    host.run("check", "--strict", "a", "b", "--ignore", "guid-zero", "--ignore=link-1x,port-down")


@pytest.mark.parametrize("arguments, cause", [
    ("--ignore port-dwon", 'did you mean "port-down"'), ("--format xml", "prometheus"),
    ("--json --format text", "contradict"),
])
def test_bad_usage(host, arguments, cause):
    assert cause in host.run("check", *arguments.split(), code=2).stderr


def test_configuration(host):
    host.configure("[description]\nformat = %h %d")
    expect(host)
    host.configure("[description]\nfromat = %h %d")
    expect(host, "error config-invalid", saying="rdma-stack.conf:2")


def test_each_selector_must_match(host):
    expect(host, select=["ib0", "ib1"])
    expect(host, "error no-match", select=["ib0", "ib2"],
           saying='"ib2"; this host has: a:1 (infiniband, active, ib0), b:1')


def test_restart(host):
    host.write("run/rdma-stack/restart.lock", "")
    expect(host)
    host.write("run/rdma-stack/restart.json", "{}")
    expect(host, "warning restart-pending")


def test_descriptions(host):
    host.run("describe")
    host.set_text("a", "rack 4")
    expect(host)
    host.set_text("b", "localhost HCA-1")
    expect(host, "warning description-wrong b", saying='"localhost HCA-1", not "node07 b"')
    expect(host, select=["a"])
    host.configure("[device b]\nmanage = no")
    expect(host)


def test_a_host_with_no_name(host):
    host.set_hostname("localhost")
    expect(host, "warning description-waiting a", "warning description-waiting b", saying='"node07 a"')
    host.configure("[description]\nhostname = node07")
    expect(host)


def test_memlock(host):
    def set_limit(soft):
        host.write("proc/self/limits", f"Max open files  64  64  files\nMax locked memory  {soft}  unlimited  bytes\n")

    for enough in ["unlimited", (64 << 20) + 1]:
        set_limit(enough)
        expect(host)
    set_limit(64 << 20)
    expect(host, "warning memlock-low", saying="65536 KiB")
    host.write("proc/self/status", "Name:\trdma-stack\nCapEff:\t0000000000004000\n")
    expect(host, "info memlock-low")


def without_umad(host):
    set_modules(host, set(MODULES) - {"ib_umad"})
    host.write("proc/sys/kernel/osrelease", "6.1.0-2\n")


def test_a_module_that_is_not_loaded(host):
    without_umad(host)
    expect(host, "error module-not-loaded", saying="ib_umad")
    host.write("lib/modules/6.1.0-2/modules.builtin", "kernel/drivers/infiniband/core/ib_umad.ko\n")
    expect(host)
    host.write("etc/rdma/modules/rdma.conf", "ib_iser\n")
    expect(host, "warning module-not-loaded", saying="ib_iser")
    host.configure("[modules]\nextra = ib_iser")
    expect(host, "error module-not-loaded")


def test_a_deny_listed_module(host):
    host.write("etc/modprobe.d/site.conf", "blacklist ib_umad\n")
    expect(host)
    without_umad(host)
    expect(host, "warning module-denied", saying="ib_umad")
    host.configure("[modules]\nskip = ib_umad")
    expect(host)


def test_a_module_that_only_another_kernel_has(host):
    without_umad(host)
    host.write("lib/modules/6.1.0-1/modules.dep", "updates/dkms/ib_umad.ko.xz: updates/dkms/ib_core.ko.xz\n")
    expect(host, "error module-not-loaded")
    put(host, "lib/modules/6.1.0-2", **{"modules.dep": "kernel/ib_umad2.ko:", "modules.dep.bin": ""})
    expect(host, "error module-wrong-kernel", saying="built for kernel 6.1.0-1, and 6.1.0-2 is running")
    remove(host, "lib/modules/6.1.0-1")
    expect(host, "error module-missing", saying="6.1.0-2")


def module_file(release):
    """An ELF object with nothing but a .modinfo section."""
    names, info = b"\0.shstrtab\0.modinfo\0", f"vermagic={release} SMP mod_unload\0".encode()
    header = b"\x7fELF\x02\x01\x01" + struct.pack("<9xHHIQQQIHHHHHH", 1, 62, 1, 0, 0, 64, 0, 64, 0, 0, 64, 3, 1)
    sections = [(0, 0, 0, 0), (1, 3, 256, len(names)), (11, 1, 256 + len(names), len(info))]
    return header + b"".join(struct.pack("<II16xQQ24x", *section) for section in sections) + names + info


def test_a_module_file_built_for_another_kernel(host):
    without_umad(host)
    host.write("lib/modules/6.1.0-2/modules.dep", "extra/ib_umad.ko:\n")
    for content in [module_file("6.1.0-2"), b"damaged"]:
        host.write("lib/modules/6.1.0-2/extra/ib_umad.ko", content)
        expect(host, "error module-not-loaded")
    host.write("lib/modules/6.1.0-2/extra/ib_umad.ko", module_file("5.10.0-9"))
    expect(host, "error module-wrong-kernel", saying="5.10.0-9")
    set_modules(host, MODULES)
    expect(host)


def test_a_weak_update_fits_the_running_kernel(host):
    without_umad(host)
    host.write("lib/modules/6.1.0-1/extra/ib_umad.ko", module_file("6.1.0-1"))
    host.link("lib/modules/6.1.0-2/weak-updates/ib_umad.ko", "lib/modules/6.1.0-1/extra/ib_umad.ko")
    host.write("lib/modules/6.1.0-2/modules.dep", "weak-updates/ib_umad.ko:\n")
    expect(host, "error module-not-loaded")


def advice_on(host, finding_id):
    finding, = (each for each in host.json("check", code=1)["findings"] if each["id"] == finding_id)
    return f"{finding['message']}. {finding['advice']}"


@pytest.mark.parametrize("finding, module", [("hardware-without-device", "mlx5_ib"), ("ipoib-missing", "ib_ipoib")])
def test_load_is_advised_only_where_it_would_help(host, finding, module):
    add_infiniband(host, "c")
    host.bind("0000:af:00.0", "mlx5_core")
    put(host, "sys/bus/pci/devices/0000:af:00.0", **{"class": "0x020700"})
    set_modules(host, MODULES + ["mlx5_ib"])
    assert "dmesg" in advice_on(host, finding) and "rdma-stack load" not in advice_on(host, finding)
    set_modules(host, ["ib_uverbs", "rdma_ucm", "ib_umad"])
    assert f"{module} is not loaded. Run rdma-stack load" in advice_on(host, finding)
    host.write("proc/sys/kernel/osrelease", "6.1.0-2\n")
    put(host, "lib/modules/6.1.0-2", **{"modules.dep": "", "modules.dep.bin": ""})
    assert f"this kernel has no {module}. Install" in advice_on(host, finding)
    host.configure(f"[modules]\nskip = {module}")
    assert f"not to load {module}" in advice_on(host, finding) and "rdma-stack load" not in advice_on(host, finding)


@pytest.mark.parametrize("address, code, driver, wanted", [
    ("0000:af:00.0", "0x020700", None, "error"),
    ("0000:af:00.0", "0x0c0600", "ib_qib", "error"),
    ("0000:3b:00.1", "0x020700", "mlx5_core", "error"),
    ("0000:af:00.0", "0x020000", "mlx5_core", "warning"),
    ("0000:af:00.0", "0x020000", "i40e", "info"),
    ("0000:3b:00.1", "0x020000", "mlx5_core", None),
    ("0000:af:00.0", "0x020700", "vfio-pci", None),
    ("0000:af:00.0", "0x020800", None, None),
    ("0000:af:00.0", "0x020000", "e1000e", None),
])
def test_hardware_without_a_device(host, address, code, driver, wanted):
    set_modules(host, MODULES + ["mlx5_ib", "irdma"])
    set_function(host, "a", **{"class": "0x020700"})
    host.bind(address, driver or "none")
    function = f"sys/bus/pci/devices/{address}"
    put(host, function, **{"class": code, "vendor": "0x15b3"})
    if not driver:
        remove(host, f"{function}/driver")
    if wanted:
        expect(host, f"{wanted} hardware-without-device", saying=address)
        expect(host, select=["a"])
        host.link(f"{function}/physfn", "sys/bus/pci/devices/0000:3b:00.0")
    expect(host)


def test_a_port_in_init(host):
    set_port(host, "a", state="5: ACTIVE_DEFER")
    expect(host)
    set_port(host, "b", state="2: INIT", sm_lid="0x0")
    expect(host, "error port-init b:1", saying="no subnet manager")
    expect(host, select=["a"])
    make_virtual(host, "b")
    expect(host, "info port-init b:1")


def test_a_down_port_is_an_error_only_if_selected(host):
    set_port(host, "b", **DOWN)
    set_link(host, "ib1", carrier=0)
    expect(host, "info port-down b:1")
    expect(host, select=["a"])
    expect(host, "error port-down b:1", select=["ib1"])
    set_addresses(host, ("ib1", "10.1.0.7/16"))
    expect(host, "warning port-down b:1", saying="ib1 has an IP address")
    set_addresses(host)
    set_port(host, "b", phys_state="4: PortConfigurationTraining")
    expect(host, "warning port-down b:1", saying="does not hold")
    set_port(host, "a", **DOWN)
    expect(host, "warning port-down a:1", "warning port-down b:1", saying="no port of this host has a link")


@pytest.mark.parametrize("rate, finding, evidence", [
    ("25 Gb/sec (1X EDR)", "link-1x", "25 Gb/s"),
    ("50 Gb/sec (2X EDR)", "link-narrow", "2X wide, but that of a:1 is 4X"),
    ("56 Gb/sec (4X FDR)", "link-slow", "56 Gb/s, but that of a:1 at 100 Gb/s"),
])
def test_a_poor_link(host, rate, finding, evidence):
    set_port(host, "b", rate=rate)
    expect(host, f"warning {finding} b:1", saying=evidence)
    expect(host, f"warning {finding} b:1", select=["a", "b"])
    set_device(host, "b", board_id="another")
    expect(host, *(["warning link-1x b:1"] if finding == "link-1x" else []))


def test_an_onboard_port_does_not_hide_the_fabrics_outage(host):
    add_roce(host, "irdma0", "eno1")
    for device in "ab":
        set_port(host, device, **DOWN)
    expect(host, "warning port-down a:1", "warning port-down b:1", saying="no infiniband port of this host has a link")


def test_a_port_that_kept_its_lid_is_no_spare(host):
    set_port(host, "b", state="1: DOWN", phys_state="2: Polling")
    expect(host, "warning port-down b:1", saying="it has LID 17")
    set_port(host, "b", lid="0x0")
    expect(host, "info port-down b:1")


def test_selected_ports_are_compared_only_with_each_other(host):
    for device in "cd":
        add_infiniband(host, device, f"ib_{device}")
        set_port(host, device, rate="50 Gb/sec (2X EDR)")
        set_device(host, device, fw_ver="20.30.1000")
    expect(host, select=["c", "d"])
    expect(host, "warning link-narrow c:1", "warning firmware-mismatch c", select=["a", "c"])


def test_the_odd_firmware_is_named(host):
    for device in "cdefgh":
        add_infiniband(host, device, f"ib_{device}")
    set_device(host, "e", fw_ver="20.41.1000")
    expect(host, "warning firmware-mismatch e", saying="20.41.1000, but the identical a and 6 more have 20.39.1002")


def test_a_roce_port_without_a_usable_gid(host):
    add_roce(host, "c", "eth0")
    expect(host)
    expect(host, "warning gid-missing c:1", select=["c"], saying="only link-local")
    set_gid(host, "c", 5, "0000:0000:0000:0000:0000:ffff:c000:0207")
    expect(host, select=["c"])
    set_port(host, "c", **{f"gids/{index}": ZERO_GID for index in [0, 1, 5]})
    expect(host, "warning gid-missing c:1", saying="no GID")
    make_virtual(host, "c")
    expect(host, "info gid-missing c:1")


@pytest.mark.parametrize("files", [dict(carrier=0), dict(carrier="", operstate="down")])
def test_a_bond_with_a_link_down(host, files):
    add_roce(host, "mlx5_bond_0", "eth0")
    add_link(host, "eth1")
    add_link(host, "bond0", lowers=["eth0", "eth1"], **{"bonding/slaves": "eth0 eth1"})
    set_port(host, "mlx5_bond_0", **{"gid_attrs/ndevs/0": "bond0"})
    expect(host)
    set_link(host, "eth1", **files)
    expect(host, "warning bond-degraded mlx5_bond_0:1", saying="eth1 is down")


def test_rails_in_one_subnet(host):
    def set_arp(link, **values):
        put(host, f"proc/sys/net/ipv4/conf/{link}", **{"arp_ignore": 0, "arp_filter": 0, **values})

    add_roce(host, "c", "eth0")
    add_roce(host, "d", "eth1")
    set_addresses(host, ("eth0", "10.1.0.7/24"), ("eth0", "10.1.0.9/24"), ("eth1", "10.1.0.8/24"))
    expect(host, "info arp-flux c:1", saying="eth0, eth1 are in one subnet, and unless")
    for link in ["all", "eth0", "eth1", "ib0", "ib1"]:
        set_arp(link)
    expect(host, "warning arp-flux c:1", saying="eth0, eth1 are in one subnet")
    expect(host, select=["a"])
    set_arp("eth0", arp_filter=1)
    expect(host, "warning arp-flux c:1")
    set_arp("all", arp_ignore=1)
    expect(host)
    set_arp("all")
    host.link("sys/class/net/eth1/master", "sys/class/net/vrf1")
    expect(host)
    set_addresses(host, ("ib0", "10.1.0.7/24"), ("ib1", "10.1.0.8/24"), ("eth0", "10.2.0.7/24"))
    expect(host, "info arp-flux a:1", saying="ib0, ib1")


def test_two_adapters_with_one_description(host):
    host.configure("[description]\nformat = %h")
    host.run("describe")
    expect(host, "warning description-duplicate b", saying='as a, "node07"')
    host.configure("[description]\nformat = %h\n[device a]\nmanage = no")
    expect(host)


def test_links_that_only_look_poor(host):
    set_port(host, "b", rate="100 Gb/sec (2X HDR)")
    add_roce(host, "c", "eth0")
    set_port(host, "c", rate="25 Gb/sec (1X EDR)")
    expect(host)
    add_roce(host, "d", "eth1")
    expect(host, "info link-slow c:1")


def test_pcie(host):
    set_function(host, "a", current_link_width=0, current_link_speed="Unknown")
    expect(host)
    set_function(host, "b", current_link_speed="8 GT/s")
    expect(host, "warning pcie-degraded b", saying="x16 at 8 GT/s, but the adapter can do x16 at 16 GT/s")
    put(host, "sys/devices/pci0000:00", max_link_width=16, max_link_speed="8.0 GT/s PCIe")
    expect(host, "info pcie-degraded b", saying="its slot allows only")
    set_port(host, "b", rate="200 Gb/sec (4X HDR)")
    expect(host, "warning pcie-degraded b", select=["b"])
    set_port(host, "b", rate="100 Gb/sec (4X EDR)")
    set_function(host, "b", current_link_width=8)
    expect(host, "warning pcie-degraded b", saying="x8")
    make_virtual(host, "b")
    expect(host)


def test_firmware(host):
    set_device(host, "a", fw_ver="20.4.1002")
    expect(host, "warning firmware-mismatch a", saying="20.4.1002, but the identical b has 20.39.1002")
    set_device(host, "a", board_id="another")
    expect(host)
    for device in "ab":
        remove(host, f"sys/class/infiniband/{device}/board_id")
    expect(host)
    for device in "ab":
        set_function(host, device, vendor="0x8086")
        host.write(f"sys/class/infiniband/{device}/device/device", "0x1593\n")
    expect(host, "warning firmware-mismatch a")


def test_a_zero_guid(host):
    set_device(host, "a", node_guid="")
    set_device(host, "b", node_guid="0000:0000:0000:0000")
    expect(host, "warning guid-zero b")
    make_virtual(host, "b")
    expect(host, "info guid-zero b")


def test_no_ipoib_interface(host):
    host.add_device("roce", text="node07 roce", link_layer="Ethernet")
    expect(host)
    add_infiniband(host, "c")
    expect(host, "warning ipoib-missing c:1")
    host.configure("[modules]\nskip = ib_ipoib")
    expect(host, "info ipoib-missing c:1")
    host.link("sys/class/net/ib2", "sys/devices/gone")
    expect(host)


def test_no_carrier(host):
    set_link(host, "ib1", carrier=0, flags="0x1002")
    expect(host)
    set_link(host, "ib1", flags="0x1003")
    expect(host, "error ipoib-no-carrier b:1", saying="ib1")
    add_ipoib_child(host, "child", "ib1", 0xffff)
    expect(host, "info ipoib-no-carrier b:1")
    set_port(host, "b", state="2: INIT")
    expect(host, "error port-init b:1")


def test_a_bond_is_not_judged_as_an_ipoib_link(host):
    add_link(host, "bond0", lowers=["ib0", "ib1"], type=32, carrier=0, **{"bonding/slaves": "ib0 ib1"})
    expect(host)


def test_a_child_outside_the_ports_partitions(host):
    add_ipoib_child(host, "storage", "ib1", 0x8005, carrier=0)
    set_port(host, "a", **{"pkeys/1": "0x8005"})
    expect(host, "error ipoib-pkey-missing b:1",
           saying="storage uses P_Key 0x8005, but the port's table has only 0xffff")
    remove(host, "sys/class/net/storage/carrier")
    expect(host, "warning ipoib-pkey-missing b:1")
    set_port(host, "b", **{"pkeys/1": "0x0005"})
    expect(host)
    remove(host, "sys/class/infiniband/b/ports/1/pkeys")
    expect(host)


def test_ipoib_mtu(host):
    set_link(host, "ib0", mtu=4092)
    set_link(host, "ib1", mtu=65520, mode="connected")
    expect(host)
    set_link(host, "ib0", mtu=4093)
    expect(host, "warning ipoib-mtu-too-large a:1", saying="at most 4092")


def test_overlapping_subnets(host):
    set_addresses(host, ("ib0", "10.1.0.7/16"), ("ib1", "10.1.0.8/16"), ("lan0", "10.2.0.7/24"),
                  ("lo", "10.1.0.9/32"), ("lan0", "172.16.0.1/12"), ("docker0", "172.17.0.1/16"),
                  ("ib0", "fe80::7/64"), ("lan0", "fe80::8/10"))
    expect(host)
    set_addresses(host, ("ib0", "10.1.0.7/16"), ("ib1", "10.1.2.7/24"))
    expect(host, "warning subnet-overlap a:1", saying="10.1.0.7/16 on ib0 overlaps 10.1.2.7/24 on ib1")
    set_addresses(host, ("lan0", "10.0.0.7/8"), ("ib1", "10.1.2.7/24"))
    expect(host, "warning subnet-overlap b:1")


def test_modules_are_needed_beside_openibd_too(host):
    host.link("etc/systemd/system/sysinit.target.wants/openibd.service", "usr/lib/systemd/system/openibd.service")
    host.write("etc/rdma/modules/rdma.conf", "ib_iser\n")
    expect(host)
    add_infiniband(host, "c")
    set_modules(host, ["rdma_ucm", "ib_umad"])
    expect(host, "error module-not-loaded", "error module-not-loaded", "warning ipoib-missing c:1")
    assert "restart openibd" in host.run("check", code=1).stdout
    host.write("etc/infiniband/openib.conf", "# UMAD_LOAD=no\nIPOIB_LOAD=no\n")
    expect(host, "error module-not-loaded", "info ipoib-missing c:1", saying="ib_uverbs")


def test_a_few_parameters_are_no_list_of_modules(host):
    remove(host, "proc/modules")
    host.write("sys/module/ib_ipoib/parameters/send_queue_size", "128\n")
    expect(host)
    for module in ["ib_uverbs", "rdma_ucm"]:
        host.write(f"sys/module/{module}/initstate", "live\n")
    expect(host, "error module-not-loaded", saying="ib_umad")


def test_a_tree_without_the_devices_gets_no_all_clear(host):
    remove(host, "sys")
    (host.root / "sys").mkdir()
    for command in ["check", "status"]:
        result = host.run(command)
        assert result.stdout == "" and "sys/class/infiniband is missing" in result.stderr
    (host.root / "sys/class/infiniband").mkdir(parents=True)
    assert host.run("check").stdout == "No problems found.\n"


def test_a_copy_allows_for_drivers_that_take_no_description(host):
    host.add_device("efa_0", text="", link_layer="Unknown", driver="efa", guid="0000:0000:0000:0000")
    host.add_device("siw0", text="vendor", link_layer="Ethernet", node_type="4: RNIC", pci=False)
    expect(host)
    host.set_text("a", "rack 12")
    expect(host, "warning description-wrong a", saying="may count as an override")
