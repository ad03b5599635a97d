#!/usr/bin/env python3
"""Writes a healthy host of one of today's shapes into a directory, for rdma-stack --root.

The shapes follow the drivers' source and public captures. Every value is made up.
"""
import argparse
import ipaddress
import os
from collections.abc import Callable
from pathlib import Path

HOSTNAME = "node07"
MODULES = ["mlx5_ib", "ionic_rdma", "ib_uverbs", "rdma_ucm", "ib_umad", "ib_ipoib"]
COUNTERS = ["symbol_error", "link_downed", "link_error_recovery", "port_rcv_errors", "port_xmit_discards",
            "local_link_integrity_errors", "excessive_buffer_overrun_errors", "port_rcv_remote_physical_errors"]
# Vendor, class and driver.
INFINIBAND = ("0x15b3", "0x020700", "mlx5_core")
ETHERNET = ("0x15b3", "0x020000", "mlx5_core")
PENSANDO = ("0x1dd8", "0x020000", "ionic")
NVIDIA_GPU = ("0x10de", "0x030200", "nvidia")
AMD_GPU = ("0x1002", "0x120000", "amdgpu")
BMC_DISPLAY = ("0x1a03", "0x030000", "ast")
BRIDGE = ("0x1000", "0x060400", "pcieport")
# Board and firmware.
CONNECTX_7 = ("MT_0000000838", "28.43.1014")
CONNECTX_8 = ("MT_0000001228", "40.46.1006")
BLUEFIELD_3 = ("MT_0000000884", "32.43.1014")


def groups_of_four(number: int, groups: int) -> str:
    return number.to_bytes(2 * groups, "big").hex(":", 2)


class Sample:
    """Paths are from the host's root. `data_ports` and `gpus` say what was made, for tests to compare with."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.data_ports: dict[str, list[str]] = {"infiniband": [], "roce": []}
        self.gpus: list[str] = []
        self.devices = self.links = 0
        self.put("proc/sys/kernel", hostname=HOSTNAME)
        self.put("proc", uptime="5000.00 1.00")
        self.put("proc", modules="\n".join(f"{name} 4096 0 - Live 0x0" for name in MODULES))

    def put(self, directory: str, /, **files: object) -> None:
        for name, value in files.items():
            file = self.root / directory / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{value}\n")

    def link(self, path: str, target: str) -> None:
        """As in sysfs, it is relative and ends in the target's name."""
        file, to = self.root / path, self.root / target
        file.parent.mkdir(parents=True, exist_ok=True)
        file.symlink_to(Path(os.path.relpath(to.parent, file.parent), to.name))

    def function(self, parent: str, address: str, kind: tuple[str, str, str], numa: int, speed: int = 32) -> str:
        """`parent` is a bridge's directory, or empty for the host bridge. With no speed, the link is hidden."""
        directory = f"{parent or 'sys/devices/pci' + address[:-5]}/{address}"
        vendor, code, driver = kind
        self.put(directory, vendor=vendor, numa_node=numa, **{"class": code})
        for which in ["current", "max"]:
            self.put(directory, **{f"{which}_link_speed": f"{speed}.0 GT/s PCIe" if speed else "Unknown",
                                   f"{which}_link_width": 16 if speed else 0})
        self.link(f"sys/bus/pci/devices/{address}", directory)
        self.link(f"sys/bus/pci/drivers/{driver}/{address}", directory)
        self.link(f"{directory}/driver", f"sys/bus/pci/drivers/{driver}")
        if kind in (NVIDIA_GPU, AMD_GPU):
            self.gpus.append(address)
        return directory

    def switch(self, domain: int, bus: int, numa: int, slots: int, speed: int = 32) -> list[str]:
        """A root port on `bus` and a switch below it. Its slots lead to the buses from `bus` + 3 on."""
        root_port = self.function("", f"{domain:04x}:{bus:02x}:01.0", BRIDGE, numa, speed)
        upstream = self.function(root_port, f"{domain:04x}:{bus + 1:02x}:00.0", BRIDGE, numa, speed)
        return [self.function(upstream, f"{domain:04x}:{bus + 2:02x}:{slot:02x}.0", BRIDGE, numa, speed)
                for slot in range(slots)]

    def interface(self, parent: str, name: str, **files: object) -> None:
        self.links += 1
        self.put(f"{parent}/net/{name}", ifindex=self.links, iflink=self.links, carrier=1, flags="0x1003", dev_port=0,
                 carrier_down_count=1, **files)
        self.link(f"{parent}/net/{name}/device", parent)
        self.link(f"sys/class/net/{name}", f"{parent}/net/{name}")

    def device(self, parent: str, name: str, model: tuple[str, str], twin: str = "") -> str:
        """An SMI device shares the GUID and the description of its `twin`, the last device, and has no verbs."""
        directory = f"{parent}/infiniband/{name}"
        if not twin:
            self.put(f"sys/class/infiniband_verbs/uverbs{self.devices}", ibdev=name)
            self.devices += 1
        guid = groups_of_four(self.guid(), 4)
        self.put(directory, node_type="1: CA", node_guid=guid, sys_image_guid=guid, fw_ver=model[1],
                 node_desc=f"{HOSTNAME} {twin or name}", **({"board_id": model[0]} if model[0] else {}))
        self.link(f"{directory}/device", parent)
        self.link(f"sys/class/infiniband/{name}", directory)
        return directory

    def guid(self) -> int:
        return 0x0002c90300a10000 + self.devices * 16

    def port(self, device: str, number: int, rate: str, active: bool = True, /, **files: object) -> None:
        self.put(f"{device}/ports/{number}", state="4: ACTIVE" if active else "1: DOWN", rate=rate,
                 phys_state="5: LinkUp" if active else "3: Disabled", **files)

    def infiniband_port(self, device: str, number: int, rate: str, cap_mask: str) -> None:
        self.port(device, number, rate, link_layer="InfiniBand", lid=hex(self.devices + 16), sm_lid="0x1",
                  cap_mask=cap_mask, **{"gids/0": groups_of_four(0xfe80 << 112 | self.guid(), 8), "pkeys/0": "0xffff"},
                  **{f"counters/{counter}": 0 for counter in COUNTERS})

    def infiniband(self, parent: str, name: str, link: str, model: tuple[str, str], rate: str,
                   data: bool = True) -> None:
        self.infiniband_port(self.device(parent, name, model), 1, rate, "0xa751e848")
        address = (0x108fe80 << 112 | self.guid()).to_bytes(20, "big").hex(":")
        self.interface(parent, link, type=32, address=address, mode="datagram", mtu=4092, pkey="0xffff")
        if data:
            self.data_ports["infiniband"].append(f"{name}:1")

    def roce(self, parent: str, name: str, link: str, model: tuple[str, str], rate: str) -> None:
        """With an address in a subnet of its own."""
        device = self.device(parent, name, model)
        self.port(device, 1, rate, link_layer="Ethernet", lid="0x0", sm_lid="0x0", cap_mask="0x00010000",
                  **{"pkeys/0": "0xffff", "hw_counters/out_of_sequence": 0}, **{f"counters/{c}": 0 for c in COUNTERS})
        address = ipaddress.IPv4Address(f"10.{self.devices}.0.7")
        for index, gid in enumerate([0xfe80 << 112 | self.guid()] * 2 + [0xffff << 32 | int(address)] * 2):
            self.put(f"{device}/ports/1", **{f"gids/{index}": groups_of_four(gid, 8), f"gid_attrs/ndevs/{index}": link,
                                             f"gid_attrs/types/{index}": "RoCE v2" if index % 2 else "IB/RoCE v1"})
        self.interface(parent, link, type=1, mtu=9000)
        addresses = self.root / "sos_commands/networking/ip_-o_addr"
        addresses.parent.mkdir(parents=True, exist_ok=True)
        with addresses.open("a") as file:
            file.write(f"{self.links}: {link}    inet {address}/16 scope global {link}\n")
        self.data_ports["roce"].append(f"{name}:1")

    def switchdev(self, parent: str, name: str, model: tuple[str, str], rate: str, ports: int, /, **links: str) -> None:
        """A port for each possible representor, of which few exist. `links` gives each one's phys_port_name."""
        device = self.device(parent, name, model)
        for number in range(1, ports + 1):
            self.port(device, number, rate, number <= len(links), link_layer="Ethernet", cap_mask="0x00000000")
        for link, port_name in links.items():
            self.interface(parent, link, type=1, mtu=9000, phys_port_name=port_name, speed=rate.split()[0] + "000")

    def front_end(self, domain: int, bus: int, numa: int, first: int) -> None:
        """The two RoCE ports of a BlueField, as its host sees them."""
        root_port = self.function("", f"{domain:04x}:{bus:02x}:01.0", BRIDGE, numa)
        for number in range(2):
            function = self.function(root_port, f"{domain:04x}:{bus + 1:02x}:00.{number}", ETHERNET, numa)
            self.roce(function, f"mlx5_{first + number}", f"front{number}", BLUEFIELD_3, "200 Gb/sec (4X HDR)")


def tray(host: Sample, product: str) -> list[tuple[str, str, int]]:
    """Two Grace CPUs and four GPUs, each in a PCI domain of its own. Returns each adapter's slot, address and node."""
    host.put("sys/class/dmi/id", product_name=product)
    slots = []
    for adapter, gpu, numa in [(0x0, 0x8, 0), (0x2, 0x9, 0), (0x10, 0x18, 1), (0x12, 0x19, 1)]:
        host.function(host.function("", f"{gpu:04x}:00:00.0", BRIDGE, numa), f"{gpu:04x}:01:00.0", NVIDIA_GPU, numa)
        slots.append((host.switch(adapter, 0, numa, 1, 64)[0], f"{adapter:04x}:03:00.0", numa))
    host.front_end(0x16, 0, 1, 4)
    return slots


def xdr_tray(host: Sample) -> None:
    """Four XDR adapters, each with an SMI device that has a port for each plane."""
    for rail, (slot, address, numa) in enumerate(tray(host, "GB300 NVL Compute Tray")):
        function = host.function(slot, address, INFINIBAND, numa, 64)
        host.infiniband(function, f"mlx5_{rail}", f"ib{rail}", CONNECTX_8, "800 Gb/sec (4X XDR)")
        smi = host.device(function, f"smi{rail}", CONNECTX_8, twin=f"mlx5_{rail}")
        for plane in range(1, 5):
            host.infiniband_port(smi, plane, "200 Gb/sec (1X XDR)", "0xa750e848")


def switchdev_tray(host: Sample) -> None:
    """Its RoCE twin: the adapters are in switchdev mode, and jobs use a virtual function of each."""
    for rail, (slot, address, numa) in enumerate(tray(host, "GB300 NVL Compute Tray RoCE")):
        function = host.function(slot, address, ETHERNET, numa, 64)
        host.switchdev(function, f"mlx5_{rail}", CONNECTX_8, "400 Gb/sec (4X NDR)", 72,
                       **{f"uplink{rail}": "p0", f"rep{rail}": "pf0vf0"})
        virtual = host.function(slot, address[:-1] + "2", ETHERNET, numa, 0)
        host.link(f"{virtual}/physfn", function)
        host.link(f"{function}/virtfn0", virtual)
        host.roce(virtual, f"mlx5_{rail + 6}", f"rail{rail}", CONNECTX_8, "400 Gb/sec (4X NDR)")


def gpu_board(host: Sample, product: str, gpu: tuple[str, str, str]) -> list[tuple[str, str, int]]:
    """Eight GPUs, each beside an adapter on a PCIe switch. Returns each adapter's slot, address and node."""
    host.put("sys/class/dmi/id", product_name=product)
    host.function(host.function("", "0000:00:1c.0", BRIDGE, 0), "0000:02:00.0", BMC_DISPLAY, 0)
    slots = []
    for rail, bus in enumerate([0x15, 0x3d, 0x4c, 0x5b, 0x97, 0xbd, 0xcb, 0xd9]):
        for_adapter, for_gpu = host.switch(0, bus, rail // 4, 2)
        host.function(for_gpu, f"0000:{bus + 4:02x}:00.0", gpu, rail // 4)
        slots.append((for_adapter, f"0000:{bus + 3:02x}:00.0", rail // 4))
    return slots


def hgx(host: Sample) -> None:
    """Eight InfiniBand rails, and a card whose four functions only manage the NVLink switches."""
    for rail, (slot, address, numa) in enumerate(gpu_board(host, "HGX B200 8-GPU", NVIDIA_GPU)):
        function = host.function(slot, address, INFINIBAND, numa)
        host.put(function, vpd="NVIDIA ConnectX-7 Single Port NDR")
        host.infiniband(function, f"mlx5_{rail}", f"ib{rail}", CONNECTX_7, "400 Gb/sec (4X NDR)")
    host.front_end(0, 0x28, 0, 8)
    root_port = host.function("", "0000:04:01.0", BRIDGE, 0)
    for number in range(4):
        function = host.function(root_port, f"0000:05:00.{number}", INFINIBAND, 0, 8)
        host.put(function, vpd="NVIDIA ConnectX-7 mezzanine" + (" MLX:MN=MLNX:SMDL=SW_MNG" if number < 2 else ""))
        host.infiniband(function, f"mlx5_{number + 10}", f"ibp5s0f{number}", ("MT_0000001121", "28.42.1274"),
                        "100 Gb/sec (2X HDR)", data=False)


def amd_node(host: Sample) -> None:
    """Eight AMD GPUs, each with a Pensando RoCE adapter."""
    for rail, (slot, address, numa) in enumerate(gpu_board(host, "MI355X 8-GPU", AMD_GPU)):
        function = host.function(slot, address, PENSANDO, numa)
        host.put(function, device="0x1002", subsystem_device="0x5201")
        host.roce(function, f"ionic_{rail}", f"rail{rail}", ("", "1.117.1-a-63"), "400 Gb/sec (4X NDR)")


def bluefield(host: Sample) -> None:
    """A BlueField's own cores: two functions in switchdev mode, each with a sub-function for RDMA."""
    host.put("sys/class/dmi/id", product_name="BlueField-3 DPU")
    slot, = host.switch(0, 0, -1, 1)
    for number in range(2):
        function = host.function(slot, f"0000:03:00.{number}", ETHERNET, -1)
        host.switchdev(function, f"mlx5_{number}", BLUEFIELD_3, "200 Gb/sec (4X HDR)", 51,
                       **{f"p{number}": f"p{number}", f"pf{number}hpf": f"c1pf{number}",
                          f"en3f{number}pf{number}sf0": f"pf{number}sf0"})
        sub_function = f"{function}/mlx5_core.sf.{number + 2}"
        host.link(f"{sub_function}/driver", "sys/bus/auxiliary/drivers/mlx5_core.sf")
        host.roce(sub_function, f"mlx5_{number + 2}", f"enp3s0f{number}s0", BLUEFIELD_3, "200 Gb/sec (4X HDR)")


def cloud_vm(host: Sample) -> None:
    """A flat tree with no NUMA or link information. Its virtual functions look like physical ones."""
    host.put("sys/class/dmi/id", product_name="Virtual Machine")
    for rail in range(4):
        host.function("", f"{rail + 1:04x}:00:00.0", NVIDIA_GPU, -1, 0)
        function = host.function("", f"{rail + 0x101:04x}:00:00.0", INFINIBAND, -1, 0)
        host.infiniband(function, f"mlx5_{rail}", f"ib{rail}", CONNECTX_7, "400 Gb/sec (4X NDR)")
    function = host.function("", "7870:00:02.0", ETHERNET, -1, 0)
    host.roce(function, "mlx5_4", "eth1", ("MSF0000000041", "16.30.1284"), "100 Gb/sec (4X EDR)")


SHAPES: dict[str, Callable[[Sample], None]] = {
    shape.__name__.replace("_", "-"): shape for shape in [xdr_tray, switchdev_tray, hgx, amd_node, bluefield, cloud_vm]}


def make_sample(shape: str, root: Path) -> Sample:
    host = Sample(root)
    SHAPES[shape](host)
    return host


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("directory", type=Path, help="it must not exist yet")
    arguments = parser.parse_args()
    if arguments.directory.exists():
        parser.error(f"{arguments.directory} exists already")
    make_sample(arguments.shape, arguments.directory)
