"""Made-up fabrics, and the text that each program of infiniband-diags would print for them.

test_audit_fabric.py holds these writers to the output of the real programs.
"""

from dataclasses import dataclass, field

SIGNALLING = {"SDR": "2.5 Gbps", "DDR": "5.0 Gbps", "QDR": "10.0 Gbps", "FDR10": "10.0 Gbps (FDR10)",
              "FDR": "14.0625 Gbps", "EDR": "25.78125 Gbps", "HDR": "53.125 Gbps", "NDR": "106.25 Gbps",
              "XDR": "212.5 Gbps", "???": "undefined (32)"}


@dataclass(eq=False)
class Node:
    kind: str  # "adapter", "switch" or "router"
    guid: int
    text: str
    port_count: int
    problem: str = None  # what an audit should find
    links: dict = field(default_factory=dict)  # own port: (node, its port)
    lids: dict = field(default_factory=dict)
    has_planes: bool = False  # its ports are the planes of one port, and share its GUID and LID
    rate: tuple = (4, "SDR")  # of each of its links

    @property
    def is_switch(self):
        return self.kind == "switch"

    @property
    def is_host_adapter(self):
        return self.kind == "adapter" and "Aggregation" not in self.text

    def port_guid(self, port):
        return self.guid if self.is_switch or self.has_planes else self.guid + port

    def lid(self, port):
        return self.lids[0 if self.is_switch else 1 if self.has_planes else port]

    def link_rate(self, port):
        return (self.links[port][0] if self.is_switch else self).rate

    def listed_ports(self):
        return list(range(1, self.port_count + 1)) if self.is_switch else sorted(self.links)

    def word(self, adapter, switch, router):
        return {"adapter": adapter, "switch": switch, "router": router}[self.kind]

    @property
    def id(self):
        return f'"{self.word("H", "S", "R")}-{self.guid:016x}"'


class Fabric:
    def __init__(self):
        self.nodes = []
        self.lids_used = 0

    def next_lid(self):
        self.lids_used += 1
        return (self.lids_used - 1) % 0xBFFF + 1

    def switch(self, text, ports=16):
        node = Node("switch", 0x0002C90400000000 + 16 * len(self.nodes), text, ports, lids={0: self.next_lid()})
        self.nodes.append(node)
        return node

    def adapter(self, text, *switches, problem=None, kind="adapter", has_planes=False, rate=(4, "SDR")):
        """Plugs one port into each switch given."""
        node = Node(kind, 0x0002C90300000000 + 16 * len(self.nodes), text, len(switches), problem)
        node.has_planes, node.rate = has_planes, (1, "XDR") if has_planes else rate
        self.nodes.append(node)
        for switch in switches:
            node.lids[len(node.links) + 1] = self.next_lid()
            self.cable(node, switch)
        return node

    @staticmethod
    def cable(a, b):
        a_port, b_port = len(a.links) + 1, len(b.links) + 1
        a.links[a_port], b.links[b_port] = (b, b_port), (a, a_port)

    def unplug(self, adapter):
        self.nodes.remove(adapter)
        for switch, port in adapter.links.values():
            del switch.links[port]

    @staticmethod
    def swap(a, b):
        a.links, b.links = b.links, a.links
        for adapter in (a, b):
            for own_port, (switch, port) in adapter.links.items():
                switch.links[port] = (adapter, own_port)

    def named(self, text):
        [node] = [node for node in self.nodes if node.text == text]
        return node

    def host_adapters(self):
        return [node for node in self.nodes if node.is_host_adapter]


def planted():
    """Two switches, with every problem that a saved dump can show."""
    fabric = Fabric()
    leaf = fabric.switch("MF0;leaf1:MQM8700/U1")
    unmanaged = fabric.switch("Quantum Mellanox Technologies")
    fabric.cable(leaf, unmanaged)
    fabric.adapter("node01 mlx5_0", leaf)
    fabric.adapter("node02 HCA-1", leaf)
    fabric.adapter("node02 HCA-2", unmanaged)
    fabric.adapter("storage1 mlx4_0", leaf, unmanaged)
    fabric.adapter("rack #3's login HCA-1 ", leaf)
    fabric.adapter(" ", leaf, problem="empty")
    fabric.adapter("MT4123 ConnectX6   Mellanox Technologies", leaf, problem="firmware")
    fabric.adapter("MT4123 ConnectX6   Mellanox Technologies", unmanaged, problem="firmware")
    fabric.adapter("MT25408 ConnectX Mellanox Technologies", leaf, leaf, problem="firmware")
    fabric.adapter("QLogic Infiniband HCA", unmanaged, problem="firmware")
    fabric.adapter("localhost mlx5_0", unmanaged, problem="placeholder")
    fabric.adapter("localhost.localdomain HCA-1", unmanaged, problem="placeholder")
    fabric.adapter("node07 mlx5_0", leaf, problem="duplicate")
    fabric.adapter("node07 mlx5_0", unmanaged, problem="duplicate")
    fabric.adapter("Mellanox Technologies Aggregation Node", unmanaged)
    fabric.adapter("MF0;edge:SB7780/RT", leaf, kind="router")
    return fabric


def rail_optimised(hosts=8, rails=4):
    """Each rail has a leaf, on which host N has port N."""
    fabric = Fabric()
    leaves = [fabric.switch(f"leaf{rail}", ports=hosts + 2) for rail in range(rails)]
    for number in range(1, hosts + 1):
        for rail, leaf in enumerate(leaves):
            fabric.adapter(f"gpu{number:03} mlx5_{rail}", leaf, rate=(4, "NDR"))
    spine = fabric.switch("spine", ports=rails)
    for leaf in leaves:
        fabric.cable(leaf, spine)
    return fabric


def miscabled():
    fabric = rail_optimised()
    fabric.swap(fabric.named("gpu002 mlx5_1"), fabric.named("gpu002 mlx5_3"))
    fabric.unplug(fabric.named("gpu005 mlx5_2"))
    fabric.named("gpu007 mlx5_3").rate = (1, "NDR")
    return fabric


def _by_kind(fabric, *kinds):
    return [node for kind in kinds for node in fabric.nodes if node.kind == kind]


def _switch_tail(node):
    return f" base port 0 lid {node.lid(0)} lmc 0" if node.is_switch else ""


def topology(fabric):
    def end(node, port):
        return f"[{port}]" + ("" if node.is_switch else f"({node.port_guid(port):x}) ")

    yield "#\n# Topology file\n#"
    for node in _by_kind(fabric, "switch", "adapter", "router"):
        yield f"\nvendid=0x0\ndevid=0x0\nsysimgguid={node.guid:#x}"
        yield f'{node.word("ca", "switch", "rt")}guid={node.guid:#x}' + (f"({node.guid:x})" if node.is_switch else "")
        yield f'{node.word("Ca", "Switch", "Rt")}\t{node.port_count} {node.id}\t\t# "{node.text}"{_switch_tail(node)}'
        for port, (peer, peer_port) in sorted(node.links.items()):
            own_lid = "" if node.is_switch else f"lid {node.lid(port)} lmc 0 "
            width, speed = node.link_rate(port)
            yield (f"{end(node, port)}\t{peer.id}{end(peer, peer_port)}\t\t"
                   f'# {own_lid}"{peer.text}" lid {peer.lid(peer_port)} {width}x{speed}')


def ports(fabric):
    def end(node, port):
        return f'{node.word("CA", "SW", "RT")} {node.lid(port):5} {port:2} {node.port_guid(port):#018x}'

    for node in fabric.nodes:
        for port in reversed(node.listed_ports()):
            if port in node.links:
                peer, peer_port = node.links[port]
                width, speed = node.link_rate(port)
                yield f"{end(node, port)} {width}x {speed} - {end(peer, peer_port)} ( '{node.text}' - '{peer.text}' )"
            else:
                yield f"{end(node, port)} 4x SDR{'':36}'{node.text}'"


def hosts(fabric):
    for node in _by_kind(fabric, "adapter"):
        yield f'Ca\t: {node.guid:#018x} ports {node.port_count} "{node.text}"'


def nodes(fabric):
    yield from hosts(fabric)
    for node in _by_kind(fabric, "switch"):
        yield f'Switch\t: {node.guid:#018x} ports {node.port_count} "{node.text}"{_switch_tail(node)}'


def _link(node, port, with_peer_guid):
    near = f"{node.lid(port):6} {port:4}[  ] "
    if port not in node.links:
        return near + '==(                Down/ Polling)==>             [  ] "" ( )'
    peer, peer_port = node.links[port]
    guid = f"{peer.port_guid(peer_port):#018x} " if with_peer_guid else ""
    width, speed = node.link_rate(port)
    return (f"{near}==({width:2}X {SIGNALLING[speed]:>18} Active/  LinkUp)==>  "
            f'{guid}{peer.lid(peer_port):6} {peer_port:4}[  ] "{peer.text}" ( )')


def links(fabric):
    for node in fabric.nodes:
        yield f'{node.word("CA:", f"Switch: {node.guid:#018x}", "Router:")} {node.text}:'
        for port in node.listed_ports():
            yield "      " + ("" if node.is_switch else f"{node.port_guid(port):#018x} ") + _link(node, port, False)


def link_lines(fabric):
    for node in fabric.nodes:
        for port in node.listed_ports():
            yield f'{node.port_guid(port):#018x} "{node.text:>30}" {_link(node, port, True)}'


def node_records(fabric):
    for node in fabric.nodes:
        for port in node.lids:
            yield "NodeRecord dump:"
            for name, value in [
                ("lid", node.lid(port)), ("reserved", "0x0"), ("base_version", "0x1"), ("class_version", "0x1"),
                ("node_type", node.word("Channel Adapter", "Switch", "Router")), ("num_ports", node.port_count),
                ("sys_guid", f"{node.guid:#018x}"), ("node_guid", f"{node.guid:#018x}"),
                ("port_guid", f"{node.port_guid(port):#018x}"), ("partition_cap", "0x40"), ("device_id", "0x0"),
                ("revision", "0xA1"), ("port_num", port), ("vendor_id", "0x0"), ("NodeDescription", node.text),
            ]:
                yield f"\t\t{name:.<24}{value}"


WRITERS = {
    "ibnetdiscover": topology,
    "ibnetdiscover -p": ports,
    "ibhosts": hosts,
    "ibnodes": nodes,
    "iblinkinfo": links,
    "iblinkinfo --line": link_lines,
    "saquery": node_records,
}
PORT_GUIDS_ONLY = {"ibnetdiscover -p", "iblinkinfo", "iblinkinfo --line"}
WITH_SWITCHES = PORT_GUIDS_ONLY | {"ibnetdiscover"}


def dump(fabric, program):
    return "".join(line + "\n" for line in WRITERS[program](fabric))


def expected_rows(fabric, program):
    """What an audit of that program's output should list, in the form of found_rows."""
    rows = []
    for node in fabric.host_adapters():
        guid = node.port_guid(1) if program in PORT_GUIDS_ONLY else node.guid
        cables = [(f"{peer.guid:#018x}", peer.text, port) for peer, port in node.links.values()]
        rows.append((f"{guid:#018x}", node.text.strip(), node.problem, cables if program in WITH_SWITCHES else []))
    return rows


def found_rows(report):
    return [
        (adapter["guid"], adapter["description"], adapter["problem"],
         [(port["switch_guid"], port["switch"], port["switch_port"]) for port in adapter["ports"] if port["switch"]])
        for adapter in report["adapters"]
    ]
