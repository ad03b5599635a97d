"""What restart finds and plans, on hosts that the guest cannot be. Under --root it never acts."""
import fcntl
import ipaddress
import json
import shutil
import struct

import pytest
from conftest import SOURCE

JOURNAL = SOURCE / "tests/fuzz/journal.seeds/version-1.json"
PCI = {0: "0000:3b:00.0", 1: "0000:5e:00.0"}


def function(number):
    return f"sys/devices/pci0000:00/{PCI[number]}"


class Node:
    """Two mlx5 adapters, each with an IPoIB link and an Ethernet link, and a management link of another make."""

    def __init__(self, host):
        self.host = host
        self.modules = {"ib_umad": [], "ib_ipoib": [], "mlx5_ib": [], "ib_cm": ["ib_ipoib"], "ib_uverbs": ["mlx5_ib"],
                        "ib_core": ["ib_umad", "ib_ipoib", "mlx5_ib", "ib_cm", "ib_uverbs"],
                        "mlx5_core": ["mlx5_ib"], "tls": ["mlx5_core"], "igb": []}
        self.extra_references = {}
        self.routes, self.mounts, self.links = [], [], 0
        self.write_modules()
        host.link("sys/bus/pci/drivers/mlx5_core/module", "sys/module/mlx5_core")
        host.link("sys/bus/auxiliary/drivers/mlx5_ib.rdma/module", "sys/module/mlx5_ib")
        for number in PCI:
            host.add_device(f"mlx5_{number}", pci=PCI[number], driver="mlx5_core")
            host.link(f"{function(number)}/mlx5_core.rdma.{number}/driver", "sys/bus/auxiliary/drivers/mlx5_ib.rdma")
            self.add_link(f"ib{number}", on=number, kind=32)
            self.add_link(f"eth{number}", on=number)
            for directory, name in ("verbs", "uverbs"), ("mad", "umad"), ("mad", "issm"):
                host.write(f"sys/class/infiniband_{directory}/{name}{number}/ibdev", f"mlx5_{number}\n")
            self.add_route(f"10.{number}.0.0/16", f"ib{number}")
        self.add_link("mgmt")
        self.add_route("192.168.0.0/16", "mgmt")
        host.write("etc/passwd", "root:x:0:0::/root:/bin/sh\nmpi:x:1000:1000::/home/mpi:/bin/sh\n")

    def write_modules(self):
        self.host.write("proc/modules", "".join(
            f"{name} 4096 {len(holders) + self.extra_references.get(name, 0)} "
            f"{''.join(holder + ',' for holder in holders) or '-'} Live 0x0\n"
            for name, holders in self.modules.items()))

    def load(self, name, *holding):
        self.modules = {name: [], **self.modules}
        for held in holding:
            self.modules[held].append(name)
        self.write_modules()

    def add_link(self, name, on=None, kind=1, over=()):
        self.links += 1
        for file, value in ("type", kind), ("ifindex", self.links), ("iflink", self.links), ("dev_port", 0):
            self.host.write(f"sys/class/net/{name}/{file}", f"{value}\n")
        if on is not None:
            self.host.link(f"sys/class/net/{name}/device", function(on))
        for lower in over:
            self.host.link(f"sys/class/net/{name}/lower_{lower}", f"sys/class/net/{lower}")
            self.host.link(f"sys/class/net/{lower}/upper_{name}", f"sys/class/net/{name}")

    def add_route(self, network, link):
        network = ipaddress.ip_network(network)
        self.routes.append(f"{link} {word(network.network_address)} 00000000 1 0 0 0 {word(network.netmask)} 0 0 0\n")
        self.host.write("proc/net/route", "Iface Destination Gateway Flags\n" + "".join(self.routes))

    def add_process(self, pid, command, files=(), cgroup="/user.slice/session-3.scope", parent=1, ssh=None):
        self.host.write(f"proc/{pid}/comm", command + "\n")
        self.host.write(f"proc/{pid}/status", f"Name:\tx\nPPid:\t{parent}\nUid:\t1000\t1000\t1000\t1000\n")
        self.host.write(f"proc/{pid}/cgroup", f"0::{cgroup}\n")
        self.host.write(f"proc/{pid}/environ", "HOME=/root\0" + (f"SSH_CONNECTION={ssh}\0" if ssh else ""))
        (self.host.root / f"proc/{pid}/fd").mkdir()
        for number, name in enumerate(files):
            (self.host.root / f"proc/{pid}/fd/{number}").symlink_to(name if ":" in name else f"/dev/infiniband/{name}")

    def mount(self, point, kind, source, options="rw", device="0:40"):
        self.mounts.append(f"{30 + len(self.mounts)} 1 {device} / {point} rw shared:1 - {kind} {source} {options}\n")
        self.host.write("proc/self/mountinfo", "".join(self.mounts))

    def add_disk(self, name, below, device, members=()):
        self.host.write(f"sys/devices/{below}/{name}/dev", device + "\n")
        self.host.link(f"sys/dev/block/{device}", f"sys/devices/{below}/{name}")
        self.host.link(f"sys/class/block/{name}", f"sys/devices/{below}/{name}")
        for member in members:
            self.host.link(f"sys/devices/{below}/{name}/slaves/{member}", f"sys/class/block/{member}")

    def plan(self, *arguments):
        result = self.host.json("restart", *arguments)
        assert (result["outcome"], result["changed"]) == ("planned", False)
        return result

    def obstacles(self, *arguments):
        result = self.host.json("restart", *arguments, code=3)
        assert (result["outcome"], result["changed"]) == ("refused", False)
        assert all(obstacle["advice"] for obstacle in result["obstacles"])
        return [(obstacle["id"], obstacle["message"]) for obstacle in result["obstacles"]]


def word(address):
    return "%08X" % struct.unpack("=I", ipaddress.ip_address(address).packed)


def targets(result, action):
    return [step["target"] for step in result["plan"] if step["action"] == action]


@pytest.fixture
def node(host):
    return Node(host)


def test_the_default_plan_is_exact_and_changes_nothing(node, host):
    before = host.snapshot()
    assert host.run("restart").stdout == """\
Plan:
  keep others from loading the modules
  unload mlx5_ib
  let others load the modules again
  load mlx5_ib
  restore the devices mlx5_0 mlx5_1
  restore the links ib0 ib1, with addresses and routes
  load what else is needed, and set descriptions
  wait for the ports mlx5_0:1 mlx5_1:1 to be active
  verify that all is back
Nothing was changed.
"""
    assert host.snapshot() == before


def test_wider_scopes_unload_holders_first(node):
    node.load("ib_srp", "ib_cm", "ib_core")
    stack, hardware = node.plan("--scope=stack"), node.plan("--scope", "Hardware")
    assert targets(stack, "unload") == ["ib_srp", "ib_umad", "ib_ipoib", "mlx5_ib", "ib_cm", "ib_uverbs", "ib_core"]
    assert targets(stack, "load") == targets(stack, "unload")[::-1]
    assert stack["links"] == ["ib0", "ib1"]
    assert hardware["modules"] == stack["modules"] + ["mlx5_core"]
    assert hardware["links"] == ["eth0", "eth1", "ib0", "ib1"]


def test_a_selector_rebinds_only_that_device(node):
    half, whole = node.plan("mlx5_1"), node.plan("--scope=hardware", PCI[1])
    assert targets(half, "unbind") == ["mlx5_core.rdma.1"]
    assert (half["devices"], half["links"], half["modules"]) == (["mlx5_1"], ["ib1"], [])
    assert (targets(whole, "bind"), whole["links"]) == ([PCI[1]], ["eth1", "ib1"])


def test_a_group_is_restarted_by_its_name(node, host):
    host.configure(f"[group storage]\nports = {PCI[1]}\n")
    assert targets(node.plan("@storage"), "unbind") == ["mlx5_core.rdma.1"]
    assert "storage" in host.run("restart", "@storge", code=2).stderr


def test_a_vendors_traffic_class_is_restored(node, host):
    host.add_device("mlx5_2", pci="0000:7c:00.0", driver="mlx5_core", link_layer="Ethernet")
    host.write("sys/class/infiniband/mlx5_2/ports/1/gids/0", "fe80:0000:0000:0000:0002:c903:0000:00ab\n")
    host.write("sys/class/infiniband/mlx5_2/tc/1/traffic_class", "Global tclass=106\n")
    assert targets(node.plan(), "restore-settings") == ["mlx5_2:1:traffic_class=106"]


def test_one_selector_without_a_match_stops_all(node, host):
    assert "mlx5_9" in host.run("restart", "mlx5_0", "mlx5_9", code=1).stderr


def test_a_driver_without_an_auxiliary_device_needs_the_hardware_scope_for_one_device(node, host):
    shutil.rmtree(host.root / function(0) / "mlx5_core.rdma.0")
    assert node.obstacles("--force", "mlx5_0") == [
        ("scope", f"the driver of mlx5_0 can restart it only with its whole function, {PCI[0]}")]
    assert targets(node.plan("--scope=hardware", "mlx5_0"), "unbind") == [PCI[0]]


def test_a_driver_whose_probe_failed_is_still_reloaded(node, host):
    shutil.rmtree(host.root / "sys/class/infiniband")
    assert node.plan()["modules"] == ["mlx5_ib"]


def test_no_hardware_is_no_error(host):
    assert host.json("restart")["outcome"] == "nothing-to-do"


def test_every_obstacle_is_reported_at_once(node, host):
    node.add_process(70, "lmp\x1b[2J", ["uverbs1", "rdma_cm"], "/system.slice/slurmd.service")
    node.load("nvidia_peermem", "ib_core")
    node.mount("/my\\040home", "nfs4", "nas:/home", "rw,proto=rdma,addr=10.0.0.9")
    node.add_route("0.0.0.0/0", "ib0")
    node.extra_references["ib_cm"] = 2
    node.write_modules()
    assert node.obstacles("--scope=stack") == [
        ("process", "pid 70 (lmp\\x1b[2J, user mpi, unit slurmd.service) holds uverbs1 on mlx5_1, rdma_cm"),
        ("storage", "NFS mount /my home runs over RDMA on mlx5_0"),
        ("outside-module", "the module nvidia_peermem holds ib_core"),
        ("busy-module", "the module ib_cm is in use (2 references that are no module's)"),
        ("default-route", "the default route runs over ib0")]
    text = host.run("restart", "--scope=stack", code=3)
    assert text.stdout.count("To do: ") == 5 and "\x1b" not in text.stdout
    assert "runs over ib0 [default-route]\n" in text.stdout
    assert "--force=process,storage,outside-module,busy-module,default-route would go past" in text.stderr
    assert "nvidia_peermem" in node.plan("--scope=stack", "--force")["modules"]


def test_force_with_ids_passes_only_those(node, host):
    node.add_route("0.0.0.0/0", "ib0")
    node.mount("/scratch", "lustre", "10.0.0.1@o2ib:/scratch")
    text = host.run("restart", "--force=default-route", code=3)
    assert "Forced: the default route" in text.stdout and "In the way: Lustre mount /scratch" in text.stdout
    node.plan("--force=Storage, default-route")
    node.plan("--force=storage", "--force=default-route")
    assert node.plan("--force", "mlx5_0")["devices"] == ["mlx5_0"]


def test_users_of_other_devices_are_not_in_the_way(node):
    node.add_process(70, "lmp", ["uverbs1", "rdma_cm"])
    node.mount("/home", "nfs", "nas:/home", "rw,proto=rdma,addr=10.1.0.9")
    node.mount("/data", "nfs", "nas:/data", "rw,proto=tcp,addr=10.0.0.9")
    assert node.plan("mlx5_0")["obstacles"] == []
    assert [kind for kind, _ in node.obstacles("mlx5_1")] == ["process", "storage"]


@pytest.mark.parametrize("cgroup, unit", [
    ("/system.slice/opensm.service", "opensm.service"),
    ("/system.slice/system-srp_daemon_port.slice/srp_daemon_port@mlx5_0:1.service", "srp_daemon_port@mlx5_0:1.service"),
    ("/system.slice/monitor.service/worker", "monitor.service"),
    ("/system.slice/slurmd.service", None),
    ("/machine.slice/libpod-1.scope/system.slice/opensm.service", None),
])
def test_only_known_services_are_stopped(node, host, cgroup, unit):
    host.configure("[restart]\nservices = monitor\n")
    node.add_process(70, "daemon", ["issm0"], cgroup)
    assert node.obstacles()[0][0] == ("service" if unit else "process")
    if unit:
        plan = node.plan("--stop-services")
        assert targets(plan, "stop") == targets(plan, "start") == [unit]
        assert targets(node.plan("--stop-services", "mlx5_1"), "stop") == []
    else:
        assert node.obstacles("--stop-services")[0][0] == "process"


def test_a_listed_service_may_have_an_escaped_name(node, host):
    host.configure("[restart]\nservices = a\\x2db.service\n")
    node.add_process(70, "daemon", ["issm0"], "/system.slice/a\\x2db.service")
    assert targets(node.plan("--stop-services"), "stop") == ["a\\x2db.service"]


def test_a_netlink_socket_matters_only_when_the_core_unloads(node, host):
    host.write("proc/net/netlink", "sk Eth Pid Groups Rmem Wmem Dump Locks Drops Inode\n0 20 70 0 0 0 0 2 0 4242\n")
    node.add_process(70, "iwpmd", ["socket:[4242]"], "/system.slice/iwpmd.service")
    assert node.plan()["obstacles"] == []
    assert targets(node.plan("--scope=stack", "--stop-services"), "stop") == ["iwpmd.service"]


def test_lustre(node):
    node.load("ko2iblnd", "ib_core")
    assert node.obstacles() == [("kernel-user", "Lustre's network driver ko2iblnd is loaded")]
    node.mount("/scratch", "lustre", "10.1.0.1@o2ib,10.1.0.2@o2ib:/scratch")
    assert node.obstacles() == [("storage", "Lustre mount /scratch runs over RDMA on mlx5_1")]


def test_virtual_functions_vanish_only_with_the_core_driver(node, host):
    host.write(f"{function(0)}/sriov_numvfs", "2\n")
    for number in 0, 1:
        host.link(f"{function(0)}/virtfn{number}", f"sys/devices/pci0000:00/0000:3b:00.{number + 2}")
    host.add_device("mlx5_2", pci="0000:3b:00.2", driver="mlx5_core")
    assert node.plan()["obstacles"] == node.plan("--scope=hardware", "mlx5_1")["obstacles"] == []
    assert node.obstacles("--scope=hardware") == [
        ("virtual-functions", f"2 virtual functions of {PCI[0]} would vanish")]
    forced = node.plan("--scope=hardware", "--force", "mlx5_0")
    assert (forced["devices"], targets(forced, "create-functions")) == (["mlx5_0", "mlx5_2"], [PCI[0]])


def test_a_virtual_function_is_bound_after_its_physical_one(node, host):
    host.write(f"{function(0)}/sriov_numvfs", "1\n")
    host.link(f"{function(0)}/virtfn0", "sys/devices/pci0000:00/0000:3b:00.2")
    host.add_device("a_vf", pci="0000:3b:00.2", driver="mlx5_core")
    plan = node.plan("--scope=hardware", "--force", "a_vf", "mlx5_0")["plan"]
    assert [(step["action"], step["target"]) for step in plan if step["action"] in ("bind", "create-functions")] == [
        ("bind", PCI[0]), ("create-functions", PCI[0]), ("bind", "0000:3b:00.2")]


def test_devices_return_in_the_order_that_gives_each_its_old_device_files(node, host):
    for number in PCI:
        host.write(f"sys/class/infiniband_verbs/uverbs{number}/ibdev", f"mlx5_{1 - number}\n")
    assert targets(node.plan("mlx5_0", "mlx5_1"), "bind") == ["mlx5_core.rdma.1", "mlx5_core.rdma.0"]
    for number in PCI:
        host.write(f"{function(number)}/sriov_numvfs", "1\n")
    plan = node.plan("--scope=hardware", "--force", "mlx5_0", "mlx5_1")["plan"]
    assert [(step["action"], step["target"]) for step in plan if step["action"] in ("bind", "create-functions")] == [
        ("bind", PCI[1]), ("bind", PCI[0]), ("create-functions", PCI[1]), ("create-functions", PCI[0])]


def test_a_card_in_switchdev_mode_keeps_its_core_driver(node, host):
    node.add_link("eth0_0", on=0)
    host.write("sys/class/net/eth0_0/phys_port_name", "pf0vf0\n")
    assert node.obstacles("--scope=hardware") == [
        ("cannot-restore", f"{PCI[0]} is in switchdev mode, and would return in legacy mode")]
    assert node.plan()["obstacles"] == node.plan("--scope=hardware", "mlx5_1")["obstacles"] == []


def test_only_ports_that_a_job_can_use_are_waited_for(node, host):
    host.add_device("mlx5_2", pci="0000:7c:00.0", driver="mlx5_core", link_layer="Ethernet")
    host.write("sys/class/infiniband/mlx5_2/ports/1/cap_mask", "0x00000000\n")
    plan = node.plan()
    assert "mlx5_2" in plan["devices"] and targets(plan, "wait-for-ports") == ["mlx5_0:1 mlx5_1:1"]


def test_gpfs_is_in_the_way_on_any_link_with_an_address(node, host):
    node.mount("/gpfs", "gpfs", "scratch")
    host.write("proc/net/route", "")
    host.write("sos_commands/networking/ip_-o_addr",
               "4: ib0    inet 10.0.0.1/16 scope global ib0\n5: ib1    inet6 fe80::1/64 scope link\n")
    assert node.obstacles() == [("storage", "GPFS mount /gpfs runs over ib0")]
    assert node.plan("mlx5_1")["obstacles"] == []


def root_on_nfs(node):
    node.mount("/", "nfs", "nas:/image", "ro,proto=rdma,port=20049,addr=10.0.0.9")


def root_on_nfs_over_a_bond(node):
    node.add_link("bond0", over=["ib0"])
    node.add_route("10.9.0.0/16", "bond0")
    node.mount("/", "nfs4", "nas:/image", "ro,proto=tcp,addr=10.9.0.9")


def root_on_an_overlay(node):
    node.mount("/", "overlay", "overlay", "rw,lowerdir=/run/rootfsbase,upperdir=/run/overlay/upper")
    node.mount("/run/rootfsbase", "squashfs", "/dev/loop0", device="7:0")
    node.add_disk("loop0", "virtual/block", "7:0")
    node.host.write("sys/devices/virtual/block/loop0/loop/backing_file", "/run/images/node.img\n")
    node.mount("/run/images", "lustre", "10.0.0.1@o2ib:/images")


def root_on_an_overlay_from_a_live_medium(node):
    node.mount("/cdrom", "nfs", "nas:/live", "ro,proto=tcp,addr=10.0.0.9")
    node.mount("/", "overlay", "/cow", "rw,lowerdir=/filesystem.squashfs,upperdir=/cow/upper")


def root_on_an_overlay_whose_old_path_exists(node):
    node.host.write("sysroot/.keep", "")
    node.mount("/", "overlay", "overlay", "rw,lowerdir=/sysroot")
    node.mount("/run/base", "nfs", "nas:/image", "ro,proto=tcp,addr=10.0.0.9")


def usr_beneath_an_extension(node):
    node.mount("/", "ext4", "/dev/vda")
    node.mount("/usr", "nfs", "nas:/usr", "ro,proto=tcp,addr=10.0.0.9")
    node.mount("/run", "tmpfs", "none")
    node.mount("/usr", "overlay", "sysext", "ro,lowerdir=/run/systemd/sysext/meta/usr:/usr")


def root_on_layers_given_one_by_one(node):
    node.mount("/", "overlay", "overlay", "ro,lowerdir+=/site,lowerdir+=/base")
    node.mount("/site", "tmpfs", "none")
    node.mount("/base", "erofs", "/images/node.erofs")
    node.mount("/images", "nfs", "nas:/images", "ro,proto=tcp,addr=10.0.0.9")


def root_on_lvm_on_srp(node):
    node.host.write("sys/class/scsi_host/host3/local_ib_device", "mlx5_0\n")
    node.add_disk("sda2", f"pci0000:00/{PCI[0]}/host3/target3:0:0/3:0:0:0/block/sda", "8:2")
    node.add_disk("dm-0", "virtual/block", "253:0", members=["sda2"])
    node.mount("/", "xfs", "/dev/mapper/vg-root", device="253:0")


def add_iscsi_disk(node, driver, **files):
    node.host.write("sys/class/scsi_host/host4/proc_name", driver + "\n")
    connection = "sys/devices/platform/host4/session1/connection1:0/iscsi_connection/connection1:0"
    for file, value in files.items():
        node.host.write(f"{connection}/{file}", value + "\n")
    node.host.link("sys/class/iscsi_connection/connection1:0", connection)
    node.add_disk("sdb", "platform/host4/session1/target4:0:0/4:0:0:0/block", "8:16")


def root_on_iser(node):
    add_iscsi_disk(node, "iscsi_iser", persistent_address="10.0.0.9")
    node.mount("/", "btrfs", "/dev/sdb")


def root_on_an_iscsi_portal_with_a_name(node):
    add_iscsi_disk(node, "iscsi_tcp", persistent_address="san.example", address="10.0.0.9")
    node.mount("/", "xfs", "/dev/sdb")


def root_on_btrfs_that_names_its_local_disk(node):
    add_iscsi_disk(node, "iscsi_iser", persistent_address="10.0.0.9")
    node.add_disk("vda", "virtual/block", "254:0")
    for disk in "sdb", "vda":
        node.host.link(f"sys/fs/btrfs/1234/devices/{disk}", f"sys/class/block/{disk}")
    node.mount("/", "btrfs", "/dev/vda")


def etc_on_nfs(node):
    node.mount("/etc", "nfs4", "nas:/etc", "ro,proto=tcp,addr=10.0.0.9")


def usr_on_multipath_nvme(node):
    node.host.write("sys/class/nvme/nvme1/transport", "rdma\n")
    node.host.write("sys/class/nvme/nvme1/address", "traddr=10.0.0.9,trsvcid=4420,host_traddr=10.1.0.1\n")
    node.add_disk("nvme0n1", "virtual/nvme-subsystem/nvme-subsys0", "259:0")
    node.host.link("sys/class/nvme-subsystem/nvme-subsys0", "sys/devices/virtual/nvme-subsystem/nvme-subsys0")
    node.host.link("sys/devices/virtual/nvme-subsystem/nvme-subsys0/nvme1", "sys/class/nvme/nvme1")
    node.mount("/", "tmpfs", "none")
    node.mount("/usr", "ext4", "/dev/nvme0n1", device="259:0")


@pytest.mark.parametrize("arrange", [
    root_on_nfs, root_on_nfs_over_a_bond, root_on_an_overlay, root_on_an_overlay_from_a_live_medium,
    root_on_an_overlay_whose_old_path_exists, usr_beneath_an_extension, root_on_layers_given_one_by_one,
    root_on_lvm_on_srp, root_on_iser, root_on_an_iscsi_portal_with_a_name, root_on_btrfs_that_names_its_local_disk,
    etc_on_nfs, usr_on_multipath_nvme,
])
def test_nothing_forces_past_the_root_file_system(node, arrange):
    arrange(node)
    assert [kind for kind, _ in node.obstacles("--force")] == ["root-file-system"]
    assert node.plan("mlx5_1")["obstacles"] == []


def test_storage_beside_a_local_root_can_be_forced(node):
    root_on_lvm_on_srp(node)
    node.mount("/", "ext4", "/dev/vda", device="254:0")
    assert node.obstacles() == [("storage", "SRP target on SCSI host3 runs over RDMA on mlx5_0")]
    node.plan("--force")


def test_later_mounts_of_a_live_system_are_no_layers(node, host):
    node.mount("/", "overlay", "overlay", "rw,lowerdir=/gone")
    node.mount("/run/user/1000/gvfs", "fuse.gvfsd-fuse", "gvfsd-fuse")
    node.mount("/home", "nfs", "nas:/home", "rw,hard,proto=tcp,addr=10.0.0.9")
    established(host, "10.0.0.9")
    assert node.plan()["obstacles"] == []


def test_storage_over_tcp_is_in_the_way_if_it_would_not_wait(node):
    add_iscsi_disk(node, "iscsi_tcp", persistent_address="10.0.0.9")
    for point, kind, option in ("/a", "nfs", "hard"), ("/b", "nfs4", "softerr"), ("/c", "cifs", "soft"):
        node.mount(point, kind, "nas:/", f"rw,{option},addr=10.0.0.9")
    assert node.obstacles() == [("storage", name + " runs over ib0")
                                for name in ("NFS mount /b", "SMB mount /c", "iSCSI session on SCSI host4")]
    assert node.plan("mlx5_1")["obstacles"] == []
    node.plan("--force")


@pytest.mark.parametrize("name", ["0002:c903:0000:00ab", "fe80:0000:0000:0000:0002:c903:0000:00ab",
                                  "0xFE800000000000000002C903000000AB"])
def test_an_srp_target(node, host, name):
    host.write("sys/class/infiniband/mlx5_1/ports/1/gids/0", "fe80:0000:0000:0000:0002:c903:0000:00ab\n")
    host.write(f"sys/kernel/config/target/srpt/{name}/tpgt_1/enable", "0\n")
    assert node.plan()["obstacles"] == []
    host.write(f"sys/kernel/config/target/srpt/{name}/tpgt_1/enable", "1\n")
    assert node.obstacles() == [("kernel-user", "the kernel module ib_srpt is using mlx5_1")]
    assert node.plan("mlx5_0")["obstacles"] == []


@pytest.mark.parametrize("kind, source, found", [
    ("beegfs", "nodev", "root-file-system"),
    ("xfs", "/dev/rnbd0", "root-file-system"),
    ("xfs", "/dev/nbd0", "storage"),
])
def test_a_root_whose_servers_are_not_shown(node, kind, source, found):
    node.add_disk("nbd0", "virtual/block", "43:0")
    node.add_disk("rnbd0", "virtual/block", "252:0")
    node.mount("/", kind, source)
    assert [name for name, _ in node.obstacles()] == [found]


@pytest.mark.parametrize("kind, source", [
    ("xfs", "/dev/nbd0"), ("fuse.glusterfs", "gl:/root"), ("ceph", "192.168.0.5:/"),
])
def test_force_never_passes_a_connection_that_may_carry_the_root(node, host, kind, source):
    node.add_disk("nbd0", "virtual/block", "43:0")
    node.mount("/", kind, source)
    established(host, "192.168.0.9", "10.1.0.9")
    (name, message), = node.obstacles("--force")
    assert name == "root-file-system" and message.endswith("may be one of the TCP connections over ib1")
    assert node.plan("--force", "mlx5_0")["outcome"] == "planned"


def test_an_omni_path_job_holds_no_verbs_file(node, host):
    node.load("hfi1", "ib_core")
    host.add_device("opap24s0", driver="hfi1")
    host.write("sys/class/hfi1_user/hfi1_0/dev", "240:0\n")
    node.add_process(77, "psm2")
    (host.root / "proc/77/fd/3").symlink_to("/dev/hfi1_0")
    assert node.obstacles("opap24s0")[0][1].endswith("holds hfi1_0")
    assert node.plan("mlx5_0")["obstacles"] == []


def test_the_other_halves_of_a_core_driver_are_no_outside_modules(node):
    node.load("mlx5_fwctl", "mlx5_core")
    assert "mlx5_fwctl" in node.plan("--scope=hardware")["modules"]


@pytest.mark.parametrize("core, half", [("i40e", "irdma"), ("bnxt_en", "bnxt_re"), ("qede", "qedr")])
def test_a_port_without_rdma_keeps_its_driver(node, host, core, half):
    node.load(core)
    node.load(half, "ib_core", core)
    host.bind("0000:01:00.0", core)
    host.link(f"sys/module/{core}/drivers/pci:{core}", f"sys/bus/pci/drivers/{core}")
    assert {core, half} & set(node.plan("--scope=hardware")["modules"]) == {half}


def established(host, *peers):
    host.write("proc/net/tcp", "sl local_address rem_address st\n" + "".join(
        f"0: {word('10.0.0.1')}:0016 {word(peer)}:C350 01 0:0 00:0 0 0 0 {900 + number} 1\n"
        for number, peer in enumerate(peers)))


def test_ssh_is_followed_through_sudo_and_stacked_links(node, host):
    node.add_link("bond0", over=["eth0", "mgmt"])
    node.add_link("vlan5", over=["bond0"])
    node.add_link("br0", over=["vlan5"])
    node.add_route("172.16.0.0/12", "br0")
    node.add_process(50, "bash", ssh="172.16.0.9 50000 10.0.0.1 22")
    node.add_process(51, "sudo", parent=50)
    node.add_process(52, "rdma-stack", parent=51)
    host.link("proc/self", "proc/52")
    assert node.plan()["obstacles"] == []
    assert node.obstacles("--scope=hardware") == [
        ("ssh", "your SSH connection from 172.16.0.9 runs over br0 over vlan5 over bond0 over eth0")]


def test_under_tmux_the_attached_login_counts_and_an_ended_one_does_not(node, host):
    node.add_process(40, "tmux: server", ssh="10.0.0.8 50000 10.0.0.1 22")
    node.add_process(41, "rdma-stack", parent=40, ssh="10.0.0.8 50000 10.0.0.1 22")
    host.link("proc/self", "proc/41")
    node.add_process(60, "sshd-session", ["socket:[900]"])
    established(host, "10.1.0.9")
    assert node.plan()["obstacles"] == []
    node.add_process(61, "tmux: client", parent=60)
    assert node.obstacles() == [("ssh", "your SSH connection from 10.1.0.9 runs over ib1")]


def test_an_ipv6_default_route(node, host):
    zeros = "0" * 32
    host.write("proc/net/ipv6_route", f"{zeros} 00 {zeros} 00 fe80{zeros[5:]}1 00000400 1 0 00000003 ib1\n")
    assert node.obstacles() == [("default-route", "the default route runs over ib1")]


def test_modules_that_went_with_a_kernel_upgrade(node, host):
    host.write("proc/sys/kernel/osrelease", "6.1.0-1\n")
    host.write("lib/modules/6.1.0-2/modules.dep", "")
    assert node.obstacles("--force") == [
        ("module-file", "mlx5_ib could not be loaded again: the running kernel has no file for it")]
    assert node.plan("mlx5_0")["obstacles"] == []


@pytest.mark.parametrize("replaced, scope", [
    ([], None), (["igb", "tls"], None), (["mlx5_ib"], "driver"), (["mlx5_ib", "ib_core"], "stack"),
    (["ib_ipoib"], "stack"), (["mlx5_ib", "mlx5_core"], "hardware"), (["mlx5_fwctl"], "hardware"),
    (["mlx_compat"], "hardware"),
])
def test_check_names_the_scope_that_loads_an_upgrade(node, host, replaced, scope):
    node.modules.update(mlx_compat=["ib_core", "mlx5_core"], tls=["mlx5_core", "igb"])
    node.load("mlx5_fwctl", "mlx5_core")
    host.write("proc/sys/kernel/osrelease", "6.1.0\n")
    host.write("lib/modules/6.1.0/modules.dep", "".join(f"kernel/{name}.ko:\n" for name in node.modules))
    for name in node.modules:
        host.write(f"sys/module/{name}/notes/.note.gnu.build-id", "loaded build")
        host.write(f"lib/modules/6.1.0/kernel/{name}.ko", "new build" if name in replaced else "the loaded build")
    findings = json.loads(host.run("check", "--json", code=1).stdout)["findings"]
    due = [json.dumps(finding) for finding in findings if finding["id"] == "restart-needed"]
    assert len(due) == bool(scope) and all(f"--scope={scope} " in finding for finding in due)
    if scope:
        assert all(name in due[0] for name in replaced)


def restart_needed(host):
    findings = json.loads(host.run("check", "--json", code=1).stdout)["findings"]
    return [(each["message"], each["advice"]) for each in findings if each["id"] == "restart-needed"]


@pytest.mark.parametrize("module, scope", [
    ("mlx5_ib", "driver"), ("ib_ipoib", "stack"), ("mlx5_core", "hardware"), ("mlx_compat", "hardware")])
def test_a_changed_option_needs_a_restart_of_the_least_scope(node, host, module, scope):
    node.modules.update(mlx_compat=["ib_core", "mlx5_core"])
    node.write_modules()
    host.write(f"sys/module/{module}/parameters/queue_size", "1\n")
    host.write("etc/modprobe.d/site.conf", f"options {module.replace('_', '-')} queue-size=7\n")
    reason = f"{module} runs with queue_size=1, and modprobe.d says queue_size=7"
    [(message, advice)] = restart_needed(host)
    assert message == reason and f"--scope={scope} " in advice
    result = node.plan("--if-needed")
    assert (result["scope"], result["reasons"]) == (scope, [reason]) and module in result["modules"]
    assert node.plan("--if-needed", "--scope=hardware")["scope"] == "hardware"
    if scope != "driver":
        assert node.obstacles("--if-needed", "--scope=driver", "--force") == [
            ("scope", "--scope=driver would not pick up all changes")]


@pytest.mark.parametrize("options, command_line", [
    ("", ""),
    ("options mlx5_core size=0x10 strict=1\r\n", ""),
    ("options mlx5_core size=7\noptions mlx5_core size=16\n", ""),
    ("options mlx5_core not_in_sysfs=7\n", ""),
    ("options igb size=7\n", ""),
    ("options mlx5_core size=7\n", "quiet mlx5_core.size=16"),
])
def test_options_that_need_no_restart(node, host, options, command_line):
    for module, name, value in ("mlx5_core", "size", 16), ("mlx5_core", "strict", "Y"), ("igb", "size", 1):
        host.write(f"sys/module/{module}/parameters/{name}", f"{value}\n")
    host.write("etc/modprobe.d/site.conf", options)
    host.write("proc/cmdline", command_line)
    node.add_process(70, "lmp", ["uverbs0"])
    assert restart_needed(host) == []
    result = host.json("restart", "--if-needed", "--scope=hardware")
    assert (result["outcome"], result["changed"], result["scope"]) == ("nothing-to-do", False, None)
    assert host.run("restart", "--if-needed").stdout == "No restart is needed.\n"


def test_if_needed_names_a_module_that_it_cannot_compare(node, host):
    host.write("proc/sys/kernel/osrelease", "6.1.0\n")
    host.write("lib/modules/6.1.0/modules.dep", "kernel/mlx5_ib.ko.xz:\n")
    host.write("lib/modules/6.1.0/kernel/mlx5_ib.ko.xz", "packed, with no srcversion")
    result = host.run("restart", "--if-needed")
    assert result.stdout == "No restart is needed for what could be compared.\n" and "mlx5_ib" in result.stderr
    assert host.json("restart", "--if-needed")["unchecked"] == ["mlx5_ib"]


def test_the_plan_has_what_the_configuration_will_change(node, host):
    host.configure(f"[device {PCI[1]}]\nname = rail1\n")
    host.write("etc/rdma/rdma-stack.hooks.d/10-rings", "#!/bin/sh\n")
    (host.root / "etc/rdma/rdma-stack.hooks.d/10-rings").chmod(0o755)
    result = node.plan()
    assert targets(result, "restore-devices") == ["mlx5_0 mlx5_1 (to be renamed rail1)"]
    assert result["plan"][-1]["action"] == "run-hooks"


def test_a_device_with_a_line_break_in_its_name_is_refused(node, host):
    host.add_device("two\nlines", pci="0000:7c:00.0", driver="mlx5_core")
    assert node.obstacles("--force") == [
        ("device-name", 'the device "two\\x0alines" has a line break or a slash in its name')]
    assert node.plan("mlx5_0")["devices"] == ["mlx5_0"]


def test_a_running_restart_keeps_out_another(node, host):
    host.write("run/rdma-stack/restart.lock", "")
    with open(host.root / "run/rdma-stack/restart.lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        assert node.obstacles("--force") == [("running", "another restart is running")]


def test_a_version_1_journal_is_still_read(node, host):
    host.write("run/rdma-stack/restart.json", JOURNAL.read_text())
    assert node.obstacles("--force") == [("pending", "an earlier restart did not finish")]
    resumed = node.plan("--resume")
    assert targets(resumed, "load") == targets(node.plan("--rollback"), "load-as-before") != []
    assert "storage" in resumed["devices"] and "bond0" in resumed["links"] and resumed["pending"]
    assert host.json("restart", "--discard", "--dry-run")["pending"]
    assert host.json("restart", "--discard")["outcome"] == "discarded"
    assert host.run("restart", "--resume").stdout == "No restart is pending.\n"


def changed(**members):
    return json.dumps({**json.loads(JOURNAL.read_text()), **members})


@pytest.mark.parametrize("damage, cause", [
    (lambda: "", "line"),
    (lambda: JOURNAL.read_text()[:300], "line"),
    (lambda: "[]", "version"),
    (lambda: "[" + "{}," * 10_000_000 + "{}]", "over the limit of 64 MiB or 2000000 values"),
    (lambda: " " * (65 << 20), "over the limit of 64 MiB"),
    (lambda: changed(version=3), "it has version 3"),
    (lambda: changed(links=7), "links"),
    (lambda: changed(phase="sideways"), '"sideways" is none of'),
    (lambda: changed(modules=[{"name": "../x", "parameters": []}]), 'modules: name: "../x" is no name'),
    (lambda: changed(unbound=[{"path": "/sys/../etc", "driver": "/sys/x", "virtual_functions": 0}]), "is not in /sys"),
    (lambda: changed(entries=[{"namespace": 0, "kind": "route", "message": "abc"}]), "hexadecimal"),
])
def test_a_damaged_journal_is_named_and_kept(host, damage, cause):
    host.write("run/rdma-stack/restart.json", damage())
    before = host.snapshot()
    error = host.run("restart", "--resume", code=2).stderr
    assert "restart.json" in error and cause in error and "--discard" in error
    assert host.snapshot() == before


@pytest.mark.parametrize("arguments, cause", [
    (["--scope=drivers"], 'did you mean "driver"'),
    (["--scope=stack", "mlx5_0"], "takes no selector"),
    (["--resume", "--rollback"], "only one of"),
    (["--resume", "mlx5_0"], "keeps its own"),
    (["--if-needed", "mlx5_0"], "--if-needed takes no selector"),
    (["--if-needed", "--resume"], "not for a pending one"),
    (["--force=shh"], 'there is no obstacle "shh"; --force takes process, service,'),
    (["--force=ssh,"], 'there is no obstacle ""'),
    (["--force=ssh,root-file-system"], "nothing goes past root-file-system; --force takes process,"),
    (["--force="], "--force"),
    (["--timeout=soon"], "number of seconds"),
    (["--step-timeout=0"], "at least 1 second"),
])
def test_bad_usage(host, arguments, cause):
    assert cause in host.run("restart", *arguments, code=2).stderr


def test_a_bad_configuration_stops_a_new_restart_only(node, host):
    host.configure("[restart]\nservice = monitor\n")
    assert "services" in host.run("restart", code=2).stderr
    host.run("restart", "--resume")
