"""Complete, healthy adapters for a fake host, for tests to break in one place."""
import shutil
import sys

from conftest import SOURCE

sys.path.append(str(SOURCE / "tools"))
from sample_hosts import SHAPES, make_sample  # noqa: E402, F401

ZERO_GID = ":".join(["0000"] * 8)
MODULES = ["ib_uverbs", "rdma_ucm", "ib_umad", "ib_ipoib"]


def put(host, directory, **files):
    for name, value in files.items():
        host.write(f"{directory}/{name}", f"{value}\n")


def set_device(host, device, **files):
    put(host, f"sys/class/infiniband/{device}", **files)


def set_function(host, device, **files):
    put(host, f"sys/class/infiniband/{device}/device", **files)


def set_port(host, device, port=1, **files):
    put(host, f"sys/class/infiniband/{device}/ports/{port}", **files)


def set_link(host, link, **files):
    put(host, f"sys/class/net/{link}", **files)


def remove(host, path):
    file = host.root / path
    shutil.rmtree(file) if file.is_dir() and not file.is_symlink() else file.unlink()


def set_modules(host, names):
    host.write("proc/modules", "".join(f"{name} 4096 0 - Live 0x0\n" for name in names))


def set_addresses(host, *pairs):
    """Each is a link and an address with its length."""
    host.write("sos_commands/networking/ip_-o_addr",
               "".join(f"2: {link}    inet {address} scope global {link}\n" for link, address in pairs))


def set_gid(host, device, index, gid, kind="RoCE v2", link="eth0"):
    set_port(host, device, **{f"gids/{index}": gid, f"gid_attrs/types/{index}": kind, f"gid_attrs/ndevs/{index}": link})


def add_link(host, name, parent="sys/devices/virtual", lowers=(), **files):
    index = len(list((host.root / "sys/class/net").glob("*"))) + 1
    put(host, f"{parent}/net/{name}", **{"type": 1, "ifindex": index, "iflink": index, "carrier": 1, **files})
    host.link(f"sys/class/net/{name}", f"{parent}/net/{name}")
    if parent != "sys/devices/virtual":
        host.link(f"{parent}/net/{name}/device", parent)
    for lower in lowers:
        host.link(f"sys/class/net/{name}/lower_{lower}", f"sys/class/net/{lower}")
        host.link(f"sys/class/net/{lower}/upper_{name}", f"sys/class/net/{name}")


def add_ipoib_child(host, name, parent, pkey, **files):
    """As netlink makes one: only its iflink and its broadcast address tell its parent and P_Key."""
    add_link(host, name, type=32, iflink=(host.root / f"sys/class/net/{parent}/ifindex").read_text().strip(),
             broadcast=bytes.fromhex(f"00ffffffff12401b{pkey:04x}000000000000ffffffff").hex(":"), **files)


def add_adapter(host, name, links, link_layer, **options):
    directory = host.add_device(name, text=f"node07 {name}", link_layer=link_layer, ports=max(len(links), 1), **options)
    set_device(host, name, fw_ver="20.39.1002", board_id="MT_0000000223")
    set_function(host, name, numa_node=0, current_link_width=16, max_link_width=16,
                 current_link_speed="16.0 GT/s PCIe", max_link_speed="16.0 GT/s PCIe")
    for port in range(1, max(len(links), 1) + 1):
        set_port(host, name, port, phys_state="5: LinkUp", rate="100 Gb/sec (4X EDR)",
                 **{"pkeys/0": "0xffff", "pkeys/1": "0x0000"})
    set_modules(host, MODULES)
    return directory.rsplit("/", 2)[0]


def add_infiniband(host, name, *links, **options):
    """A port for each link. A port's GUID is the node's plus its number. Returns the PCI function's directory."""
    function = add_adapter(host, name, links, "InfiniBand", **options)
    for port, link in enumerate(links or [None], 1):
        guid = f"0002:c903:0000:{host.added * 16 + port:04x}"
        set_port(host, name, port, lid=hex(16 + port), sm_lid="0x1",
                 **{"gids/0": f"fe80:0000:0000:0000:{guid}", "gids/1": "fe80:0000:0000:0000:0000:0000:0000:0000"})
        if link:
            address = bytes.fromhex("00000108fe80000000000000" + guid.replace(":", "")).hex(":")
            add_link(host, link, function, type=32, dev_port=port - 1, address=address, mode="datagram", mtu=2044)
    return function


def add_roce(host, name, link, **options):
    function = add_adapter(host, name, [link], "Ethernet", **options)
    add_link(host, link, function)
    for index, kind in enumerate(["IB/RoCE v1", "RoCE v2"]):
        set_gid(host, name, index, f"fe80:0000:0000:0000:0202:c9ff:fe00:{host.added:04x}", kind, link)
    return function


def copy_sample_host(directory):
    shutil.copytree(SOURCE / "data/sample-host", directory, symlinks=True)
    return directory
