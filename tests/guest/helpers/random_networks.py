"""Builds a random network over two layered adapters, restarts, and judges the result with other tools than ours.

Those are ip, tc, bridge, dcb, ethtool, rdma and sysctl. An adapter with SR-IOV gets virtual functions too.

Usage: random_networks.py FIRST_SEED COUNT
"""
import collections
import dataclasses
import glob
import itertools
import json
import os
import random
import re
import subprocess
import sys
import time
import traceback

PODS = ["red", "blue"]
DRIVER_OPTION = "/etc/modprobe.d/random.conf"
LABCORE = "/sys/bus/pci/drivers/labcore"
TUNNELS = ["gre", "gretap", "erspan", "ipip", "sit", "vti", "ip6gre", "ip6gretap", "ip6erspan", "ip6tnl", "vti6"]
BYSTANDERS = ["dummy", "veth", "ifb", "geneve id 9 remote 192.0.2.9", "wireguard", "nlmon", "vcan", "vxcan", "vsockmon",
              "gtp role sgsn"]
SYSCTLS = {"ipv4.conf": {"arp_ignore": 2, "rp_filter": 2, "accept_local": 1, "arp_announce": 1, "forwarding": 1},
           "ipv4.neigh": {"base_reachable_time_ms": 60000, "mcast_solicit": 7},
           "ipv6.conf": {"hop_limit": 9, "mtu": 1280, "accept_ra": 0, "stable_secret": "fd00::5", "disable_ipv6": 1}}
SETTINGS = ["mtu 1300", "txqueuelen 77", "alias rail", "promisc on", "allmulticast on", "group 5", "gso_max_segs 9"]
QDISCS = ["root fq", "root handle 5: tbf rate 1mbit burst 32k latency 50ms", "root netem delay 1ms", "clsact",
          "ingress", "root pfifo limit 7", "root prio", "root fq_codel limit 99", "root sfq", "root htb"]
DCB_DRIVERS = ["lenient", "mlx5", "ice", "bnxt"]
DCB = ["ets set dev {} tc-tsa all:ets tc-bw all:0 0:60 1:40 prio-tc all:0 3:1", "pfc set dev {} prio-pfc 3:on",
       "app add dev {} dscp-prio 26:5 48:6", "app add dev {} ethtype-prio 0x8915:3",
       "app add dev {} dgram-port-prio 4791:3", "app add dev {} default-prio 2", "dcbx set dev {} host ieee static",
       "maxrate set dev {} tc-maxrate 1:9Gbit", "buffer set dev {} prio-buffer 3:1 buffer-size 1:65536"]
# With a word that must be in the line which names a difference.
ETHTOOL_VIEWS = {"-g": "ring", "-a": "pause", "-k": "features", "--show-priv-flags": "priv-flags", "-x": "rxfh"}
ETHTOOL = ["-G {} rx 4096", "-A {} rx on", "-K {} gro off", "--set-priv-flags {} dropless_rq on", "-X {} equal 2"]
FUNCTION_SETTINGS = ["mac 02:00:00:00:0f:0{}", "vlan 5 qos 3", "vlan 6 proto 802.1ad", "trust on",
                     "min_tx_rate 10 max_tx_rate 100"]
# With their weights. To load modules takes the guest several times as long as to bind them.
SCOPES = {"--scope=driver": 2, "--scope=stack": 1, "--scope=hardware": 1, "{0}": 4, "{0} {1}": 6,
          "--scope=hardware {0}": 4, "--scope=hardware {1}": 4, "--scope=hardware {0} {1}": 18}


def run(*command, lines=(), netns=""):
    prefix = ["ip", "netns", "exec", netns] if netns else []
    return subprocess.run([*prefix, *command], input="".join(line + "\n" for line in lines), text=True,
                          capture_output=True)


def inside(netns):
    return ["-netns", netns] if netns else []


def write(path, text):
    with open(path, "w") as file:
        file.write(text)


class Card:
    """With the names that udev gives its links."""

    def __init__(self, function):
        self.function = function
        self.path = f"/sys/bus/pci/devices/{function}"
        self.has_sriov = os.path.exists(self.path + "/sriov_numvfs")
        self.ethernet, self.ipoib = sorted(os.listdir(self.path + "/net"))


@dataclasses.dataclass
class Link:
    name: str
    medium: str  # "ib", "ethernet" or "ip"
    netns: str = ""
    is_member: bool = False


class Network:
    """The kernel refuses some of the commands, as it would an admin's. What it took is the network."""

    def __init__(self, seed, cards):
        self.cards = cards
        self.random = random.Random(seed)
        self.numbers = itertools.count(1)
        self.links = [Link(card.ipoib, "ib") for card in cards] + [Link(card.ethernet, "ethernet") for card in cards]
        self.commands = []
        self.legacy_children = [card.ipoib for card in cards if self.chance(0.2)]
        self.links += [Link(f"{parent}.8001", "ip") for parent in self.legacy_children]
        if self.chance(0.15):
            self.move(self.random.choice(self.links[:4]))
        for _ in range(self.random.randint(2, 7)):
            self.add_link()
        for netns in "", *PODS:
            self.configure([link for link in self.links if link.netns == netns], netns)
        self.dcb_driver = self.random.choice(DCB_DRIVERS)
        self.with_functions = [card for card in cards if card.has_sriov and self.chance(0.6)]
        for card, port in zip(cards, self.links[2:4]):
            self.configure_port(port, 2 if card in self.with_functions else 0)

    def chance(self, share):
        return self.random.random() < share

    def ip(self, netns, command):
        self.commands.append((netns, "ip", command))

    def move(self, link):
        pod = self.random.choice(PODS)
        if ("", "ip", f"netns add {pod}") not in self.commands:
            self.commands.insert(0, ("", "ip", f"netns add {pod}"))
        self.ip(link.netns, f"link set {link.name} netns {pod}")
        link.netns = pod

    def add_link(self):
        lower = self.random.choice([link for link in self.links if not link.is_member])
        number = next(self.numbers)
        name, on = f"r{number}", f"link {lower.name} type"
        tunnel = self.random.choice(TUNNELS)
        prefix = "fd00::" if "6" in tunnel else "192.0.2."
        ends = f"local {prefix}{number} remote {prefix}99" + (" seq key 7" if "erspan" in tunnel else "")
        peers = self.random.choice(["", "ttl inherit", "group 239.1.1.1", "remote 192.0.2.98 nolearning"])
        stacked = [(f"type vxlan id {number} dev {lower.name} dstport 4789 {peers}", "ethernet"),
                   (f"type {tunnel} {ends} dev {lower.name}", "ethernet" if tunnel[-3:] in ("tap", "pan") else "ip")]
        if lower.medium == "ib":
            stacked += [(f"{on} ipoib pkey 0x8001 mode {mode}", "ip") for mode in ("datagram", "connected")]
        if lower.medium == "ethernet":
            stacked += [(f"{on} vlan id {number} egress-qos-map 0:3", "ethernet"),
                        (f"{on} macvlan mode bridge", "ethernet"),
                        (f"{on} {self.random.choice(['ipvlan', 'ipvlan mode l3', 'macvtap', 'ipvtap'])}", "ip")]
        if self.chance(0.04):
            stacked = [(f"{on} macsec", "ethernet"), (f"type xfrm dev {lower.name} if_id {number}", "ip"),
                       (f"type hsr slave1 {self.links[2].name} slave2 {self.links[3].name}", "ip")]
        if lower.medium != "ip" and self.chance(0.3) and not lower.name.startswith("m"):
            return self.add_master(f"m{number}", lower)
        command, medium = self.random.choice(stacked)
        self.ip(lower.netns, f"link add {name} {command}")
        self.links.append(Link(name, medium, lower.netns))
        if self.chance(0.3):
            self.move(self.links[-1])

    def add_master(self, name, member):
        kinds = ["bond mode active-backup miimon 100", "vrf table 77"]
        if member.medium == "ethernet":
            kinds += ["bridge", "bridge vlan_filtering 1", "bond mode balance-xor"]
            kinds = ["team", "batadv"] if self.chance(0.05) else kinds
        kind = self.random.choice(kinds)
        self.ip(member.netns, f"link add {name} type {kind}")
        self.ip(member.netns, f"link set {member.name} master {name}")
        member.is_member = not kind.startswith("vrf")
        if kind.startswith("bridge"):
            self.ip(member.netns, f"link set {member.name} type bridge_slave cost 7 learning off")
            self.commands += [(member.netns, "bridge", f"vlan add vid 5-9 dev {member.name}"),
                              (member.netns, "bridge", f"fdb add 02:00:00:00:05:05 dev {member.name} master static")]
        if member.medium == "ethernet":
            self.ip(member.netns, f"link add {name}b type {self.random.choice(BYSTANDERS)}")
            self.ip(member.netns, f"link set {name}b up master {name}")
        medium = "ethernet" if member.medium == "ethernet" and member.is_member else "ip"
        self.links.append(Link(name, medium, member.netns))

    def configure(self, links, netns):
        later = []
        for link in links:
            for setting in SETTINGS:
                if self.chance(0.1):
                    self.ip(netns, f"link set {link.name} {setting}")
            if self.chance(0.9):
                self.ip(netns, f"link set {link.name} up")
            if not link.is_member and self.chance(0.8):
                self.add_addresses(link, next(self.numbers))
            if self.chance(0.2):
                later.append((netns, "tc", f"qdisc add dev {link.name} {self.random.choice(QDISCS)}"))
            later += [(netns, "sysctl", f"net.{group}.{link.name.replace('.', '/')}.{key}={value}")
                      for group, values in SYSCTLS.items() for key, value in values.items() if self.chance(0.04)]
        self.commands += sorted(later, key=lambda command: command[1])

    def configure_port(self, port, functions):
        for number, setting in itertools.product(range(functions), FUNCTION_SETTINGS):
            if self.chance(0.4):
                self.ip(port.netns, f"link set {port.name} vf {number} {setting.format(number)}")
        self.commands += [(port.netns, "dcb", command.format(port.name)) for command in DCB if self.chance(0.35)]
        # Each of these is only named, and most seeds should end in "all is back".
        self.commands += [(port.netns, "ethtool", each.format(port.name)) for each in ETHTOOL if self.chance(0.015)]

    def add_addresses(self, link, number):
        net, dev = f"10.{number}.0", f"dev {link.name}"
        self.ip(link.netns, f"address add {net}.1/24 {dev}")
        choices = [[f"address add {net}.2/24 {dev}"],
                   [f"address add fd00:{number}::1/64 {dev} nodad",
                    f"route add fd01:{number}::/48 via fd00:{number}::9"],
                   [f"route add 172.16.{number}.0/24 via {net}.9 metric 5 mtu 1200"],
                   [f"route add default via {net}.9 table {100 + number}"],
                   [f"route add 172.17.{number}.0/24 nexthop via {net}.8 nexthop via {net}.9 weight 2"],
                   [f"nexthop add id {number} via {net}.9 {dev}",
                    f"route add 172.18.{number}.0/24 nhid {number}"],
                   [f"neighbour add proxy {net}.7 {dev}"],
                   [f"neighbour add {net}.6 lladdr 02:00:00:00:00:06 {dev}"] * (link.medium == "ethernet"),
                   [f"route add {net}.0/24 {dev} src {net}.1 table {100 + number}", f"route del {net}.0/24 {dev}"]]
        for commands in choices:
            for command in commands if self.chance(0.25) else []:
                self.ip(link.netns, command)

    def build(self):
        write("/sys/module/labcore/parameters/dcb_driver", self.dcb_driver)
        write(DRIVER_OPTION, f"options labcore dcb_driver={self.dcb_driver}\n")
        for card in self.cards:
            write(LABCORE + "/bind", card.function)
        for card in self.with_functions:
            write(card.path + "/sriov_drivers_autoprobe", "0")
            write(card.path + "/sriov_numvfs", "2")
        run("udevadm", "settle")
        for parent in self.legacy_children:
            write(f"/sys/class/net/{parent}/create_child", "0x8001")
            run("udevadm", "settle")
        for (netns, program), group in itertools.groupby(self.commands, key=lambda command: command[:2]):
            lines = [command[2] for command in group]
            if program == "sysctl":
                run("sysctl", "-p", "-", lines=lines, netns=netns)
            elif program in ("dcb", "ethtool"):  # the batch mode of dcb 6.1 fails at its second command
                run("sh", lines=[f"{program} {line}" for line in lines], netns=netns)
            else:
                run(program, *inside(netns), "-force", "-batch", "-", lines=lines)
        run("udevadm", "settle")
        # The kernel notes a carrier, and so gives a link its IPv6 address, up to a second late.
        time.sleep(1.1)


# Indexes, timers, counters and what a link's partners decide.
PASSING = set("""ifindex link_index link_netnsid operstate valid_life_time preferred_life_time promiscuity allmulti
    refcnt id no designated_port link_failure_count state active_slave root_id bridge_id topology_change seq_nr
    topology_change_detected perm_hwaddr permaddr mii_status tentative stable-privacy direct_packets_stat
    viaIfIndex linkNetNsId""".split())


def lasting(value):
    if isinstance(value, dict):
        return {key: lasting(item) for key, item in value.items()
                if (key not in PASSING or key == "id" and isinstance(item, int)) and not key.endswith("_timer")}
    if isinstance(value, list):
        return [lasting(item) for item in value if item not in ("NO-CARRIER", "linkdown", "M-DOWN")]
    return value


def documents(program, netns, *commands):
    text = run(program, *inside(netns), "-json", "-details", "-batch", "-", lines=commands).stdout
    try:
        return [json.loads(line) for line in text.splitlines()]
    except json.JSONDecodeError as error:
        raise ValueError(f"{program} printed: {error.doc[max(error.pos - 200, 0):error.pos + 50]}") from None


def look_at_port(name, netns):
    dcb = "; ".join(f"dcb {part} show dev {name}" for part in ("ets", "pfc", "app", "maxrate", "buffer", "dcbx"))
    script = "; echo @; ".join([dcb, *(f"ethtool {option} {name}" for option in ETHTOOL_VIEWS)])
    views = run("sh", "-ec", script, netns=netns).stdout.split("@\n")
    yield from (((name,), word, view) for word, view in zip(["DCB", *ETHTOOL_VIEWS.values()], views, strict=True))


def look_at(netns):
    """Triples of the links that a fact is about, a word that must be in the line that names it, and the fact."""
    links, routes, neighbours, proxies, objects = documents(
        "ip", netns, "address", "route show table all", "neigh show nud permanent", "neigh show proxy", "nexthop")
    for link in links:
        name = link["ifname"]
        if link["link_type"] == "infiniband":
            link["address"] = ""  # it holds the number of a queue pair
        # ip takes an index from another namespace for that of a link here, if there is one with that index.
        settings = link.get("linkinfo", {}).get("info_data", {})
        if "link_netnsid" in link and not settings.get("link", "if").startswith("if"):
            settings["link"] = "True"
        # Of a link beneath it in another namespace, some kinds show nothing but this index.
        if "link_index" in link:
            link["beneath"] = f"if{link['link_index']}"
        if netns and link.get("linkinfo", {}).get("info_kind") in ("ipoib", "ipvtap"):
            link.pop("link", None)
        if "UP" not in link["flags"]:
            del link["qdisc"]
        for address in link.pop("addr_info"):
            yield (name,), address["local"], address
        if link["link_type"] == "ether" and link.get("parentbus") == "pci":
            yield from look_at_port(name, netns)
        elif name != "lo":
            yield (name,), "features", run("ethtool", "-k", name, netns=netns).stdout
        yield (name,), "link " + name, link
    for route in routes:
        names = tuple(hop["dev"] for hop in route.get("nexthops", [route]) if "dev" in hop)
        follows_address = route.get("type") in ("local", "broadcast", "multicast", "anycast")
        # That of a link-local address comes only when no other host has claimed it.
        if not (follows_address and route["dst"].startswith("fe80")):
            yield names, "" if follows_address else route["dst"], route
    yield from (((each["dev"],), each["dst"], each) for each in neighbours + proxies)
    yield from (((each["dev"],), f"object {each['id']}", each) for each in objects)
    for qdisc in documents("tc", netns, "qdisc show")[0]:
        if qdisc["handle"] != "0:":
            yield (qdisc["dev"],), qdisc["kind"], qdisc
    if any(link.get("linkinfo", {}).get("info_kind") in ("bridge", "vxlan") for link in links):
        entries, vlans = documents("bridge", netns, "fdb show", "vlan show")
        yield from (((each["ifname"],), each["mac"], each) for each in entries
                    if each["state"] in ("static", "permanent") and ("dst" in each or "master" in each))
        yield from (((each["ifname"],), "VLAN", each) for each in vlans)
    groups = [f"net.{family}.{group}.{link['ifname'].replace('.', '/')}"
              for family in ("ipv4", "ipv6") for group in ("conf", "neigh")
              for link in links if link["ifname"] != "lo"]
    for line in run("sysctl", *groups, netns=netns).stdout.splitlines() if groups else []:
        name, key = line.split(" = ")[0].split(".")[3:]
        yield (name.replace("/", "."),), key.removesuffix("_time"), line


def pods():
    return [pod for pod in PODS if os.path.exists(f"/run/netns/{pod}")]


def look():
    seen = [(netns, *each) for netns in ("", *pods()) for each in look_at(netns)]
    # A tunnel shows only the index of its device, if that is in another namespace or gone.
    alive = {f"if{fact['ifindex']}" for *_, fact in seen if isinstance(fact, dict) and "ifindex" in fact}
    facts = {(netns, names, word, re.sub(r'(?<=")if\d+', lambda index: str(index[0] in alive),
                                         json.dumps(lasting(fact), sort_keys=True)))
             for netns, names, word, fact in seen}
    for port in json.loads(run("rdma", "-j", "link").stdout):
        facts.add(("", (port["ifname"],), "", json.dumps(lasting(port), sort_keys=True)))
    for path in glob.glob("/sys/class/infiniband_*/*/ibdev"):
        with open(path) as file:
            facts.add(("", (file.read().strip(),), "device files", path))
    return facts


def is_named(fact, lines):
    netns, names, word, _ = fact
    here = [line for line in lines if ("namespace " + netns in line if netns else "namespace" not in line)]
    gone = [f"link {name}" + (f" in namespace {netns}" if netns else "") for name in names]
    return any(line in gone or word in line and set(names) & set(line.replace(":", " ").split()) for line in here)


def devices():
    return sorted(os.stat(path).st_ino for path in glob.glob("/sys/class/infiniband/*"))


def judge(network):
    """The outcome. It is "wrong" with what is wrong."""
    before, identities = look(), devices()
    scope = network.random.choices(list(SCOPES), list(SCOPES.values()))[0]
    arguments = [*scope.format(*(card.function for card in network.cards)).split(), "--force=virtual-functions"]
    arguments += ["--force=cannot-restore"] if network.chance(0.5) else []
    result = run("rdma-stack-restart", "--json", "--timeout=2", *arguments)
    report = json.loads(result.stdout)
    lines = report["missing"] + report["changes"]
    # A link without a carrier has the kernel's multicast route only if it was up when it got an address.
    differences = {fact for fact in before ^ look() if fact in before or '"dst": "ff00::/8"' not in fact[3]}
    unnamed = [fact for fact in differences if not is_named(fact, lines)]
    notes = [f"restart {' '.join(arguments)}: exit {result.returncode}", *lines, *result.stderr.splitlines()]
    if result.returncode == 3:
        ids = {obstacle["id"] for obstacle in report["obstacles"]} - {"virtual-functions"}
        outcome = "refused" if not differences and devices() == identities and ids == {"cannot-restore"} else "wrong"
        notes += [obstacle["message"] for obstacle in report["obstacles"]]
    elif unnamed or any("DCB" in line or "virtual function" in line for line in lines):
        outcome = "wrong"  # those are to be put back, and not only named
    elif devices() == identities or result.returncode != bool(report["missing"]):
        outcome = "wrong"
    else:
        # A false alarm is wrong too. The judge does not see that a tap's device file is another.
        outcome = "named" if differences else "equal" if all("device file" in line for line in lines) else "wrong"
    if outcome == "wrong":
        notes += [("was: " if fact in before else "now: ") + str(fact) for fact in sorted(unnamed)]
        notes += [f"dcb_driver={network.dcb_driver}"]
        notes += [" ".join(command) for command in network.commands]
    return outcome, notes


def clear(cards):
    if os.path.exists("/run/rdma-stack/restart.json"):
        run("rdma-stack-restart", "--discard")
    for card in cards:
        write(LABCORE + "/unbind", card.function)
    run("ip", "-force", "-batch", "-", lines=[*(f"netns delete {pod}" for pod in pods()), *(
        f"link delete {name}" for name in os.listdir("/sys/class/net") if name[0] in "rm")])


def main(first, count):
    cards = [Card(name) for name in sorted(os.listdir(LABCORE)) if name.startswith("0000:")]
    clear(cards)
    outcomes = collections.Counter()
    for seed in range(first, first + count):
        started = time.monotonic()
        network = Network(seed, cards)
        try:
            network.build()
            outcome, notes = judge(network)
        except (ValueError, LookupError):
            outcome, notes = "wrong", [traceback.format_exc()]
        clear(cards)
        outcomes[outcome] += 1
        print(f"seed {seed}: {outcome} ({time.monotonic() - started:.0f} s)", *notes * (outcome != "equal"),
              sep="\n    ", flush=True)
    os.remove(DRIVER_OPTION)
    print(dict(outcomes))
    return 1 if outcomes["wrong"] or outcomes["equal"] * 2 <= count else 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2])))
