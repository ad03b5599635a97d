"""gpu= as one assignment over the whole node."""
import itertools
import random
from collections import Counter

import pytest
from adapters import remove, set_port
from sample_hosts import BRIDGE, CONNECTX_7, ETHERNET, INFINIBAND, NVIDIA_GPU, Sample

RATE = "400 Gb/sec (4X NDR)"
DATA_DIRECT = ("0x15b3", "0x080100", "mlx5_ib")


def ports_for(host, gpus, conditions="", fields="device"):
    results = [host.run("find", f"{conditions}gpu={gpu}", "--print", fields) for gpu in gpus]
    assert [result.stderr for result in results] == [""] * len(gpus)
    return [result.stdout.strip() for result in results]


def add_adapter(sample, parent, address, numa, name):
    function = sample.function(parent, address, INFINIBAND, numa)
    sample.infiniband(function, name, f"ib-{name}", CONNECTX_7, RATE)
    return function


def vpd(**fields):
    """The name holds what looks like a field, and is none."""
    def item(tag, body):
        return bytes([tag]) + len(body).to_bytes(2, "little") + body

    read_only = b"".join(key.encode() + bytes([len(value)]) + value.encode() for key, value in fields.items())
    return item(0x82, b"Adapter V3\x04same" + b" " * 300) + item(0x90, read_only) + b"\x78"


@pytest.fixture
def tray(host):
    """Each NUMA node has two GPUs and two adapters. An adapter's Data Direct function is beside the other GPU."""
    sample = Sample(host.root)
    for rail in range(4):
        numa, domain = rail // 2, 8 + (rail ^ 1)
        adapter = add_adapter(sample, sample.switch(rail, 0, numa, 1)[0], f"{rail:04x}:03:00.0", numa, f"mlx5_{rail}")
        for_direct, for_switch = sample.switch(domain, 0, numa, 2)
        direct = sample.function(for_direct, f"{domain:04x}:03:00.0", DATA_DIRECT, numa)
        sample.put(direct, device="0x2100")
        inner = sample.function(for_switch, f"{domain:04x}:04:00.0", BRIDGE, numa)
        slot = sample.function(inner, f"{domain:04x}:05:00.0", BRIDGE, numa)
        sample.function(slot, f"{domain:04x}:06:00.0", NVIDIA_GPU, numa)
        for function in [adapter, direct]:
            host.write(f"{function}/vpd", vpd(PN="900-9X86E", V2=function[-12:], V3=f"{rail:032x}"))
    sample.front_end(0x16, 0, 1, 4)
    sample.gpus.sort()
    return sample


PAIRED = ["mlx5_1", "mlx5_0", "mlx5_3", "mlx5_2"]


def hide_vpd(host):
    for file in list(host.root.glob("sys/bus/pci/devices/*/vpd")):
        file.unlink()


def test_a_gpu_gets_the_adapter_whose_data_direct_function_is_beside_it(host, tray):
    assert ports_for(host, tray.gpus, fields="device,distance") == [f"{device} PXB" for device in PAIRED]
    set_port(host, "mlx5_1", state="1: DOWN")
    assert ports_for(host, tray.gpus, "infiniband,active,", "device,distance") == [
        "mlx5_0 NODE", "mlx5_0 PXB", "mlx5_3 PXB", "mlx5_2 PXB"]


def test_what_apply_noted_stands_in_for_vpd(host, tray):
    host.run("apply")
    hide_vpd(host)
    assert ports_for(host, tray.gpus) == PAIRED


@pytest.mark.parametrize("content", [None, b"", b"\x82\xff\xffcut off", b"\x90\x05\x00V3\xff\x20\x20", b"\xff" * 64])
def test_without_the_pairing_it_goes_by_distance_and_warns(host, tray, content):
    hide_vpd(host)
    for function in host.root.glob("sys/bus/pci/devices/*:03:00.0") if content is not None else []:
        (function / "vpd").write_bytes(content)
    host.run("apply")
    result = host.run("find", f"gpu={tray.gpus[0]}")
    assert result.stdout == "mlx5_0:1\n" and result.stderr.count("Data Direct") == 1
    assert host.run("find", "infiniband").stderr == ""


@pytest.mark.parametrize("command", ["find @first", "status @first", "wait @first", "check"])
def test_every_command_warns_once(host, tray, command):
    hide_vpd(host)
    host.configure(f"[group first]\nports = gpu={tray.gpus[0]}")
    assert host.run(*command.split()).stderr.count("Data Direct") == 1


def test_a_virtual_function_goes_with_its_parent(host, tray):
    for rail in range(4):
        parent = (host.root / f"sys/bus/pci/devices/{rail:04x}:03:00.0").resolve().relative_to(host.root)
        virtual = tray.function(str(parent.parent), f"{rail:04x}:03:00.2", ETHERNET, rail // 2)
        tray.link(f"{virtual}/physfn", str(parent))
        tray.roce(virtual, f"vf{rail}", f"rail{rail}", CONNECTX_7, RATE)
    assert ports_for(host, tray.gpus, "roce,") == ["vf1", "vf0", "vf3", "vf2"]


def test_no_port_is_shared_beside_an_idle_one(host):
    """Two GPUs have a dual-port card on their switch, and two have none."""
    sample = Sample(host.root)
    for number in range(4):
        bus = 0x10 * (number + 1)
        for_gpu, for_card = sample.switch(0, bus, 0, 2)
        sample.function(for_gpu, f"0000:{bus + 3:02x}:00.0", NVIDIA_GPU, 0)
        for function in range(2 if number % 2 == 0 else 0):
            add_adapter(sample, for_card, f"0000:{bus + 4:02x}:00.{function}", 0, f"mlx5_{number + function}")
    assert ports_for(host, sample.gpus, fields="device,distance") == [
        "mlx5_0 PIX", "mlx5_1 NODE", "mlx5_2 PIX", "mlx5_3 NODE"]


def test_a_gpu_that_must_move_takes_an_idle_card(host):
    sample = Sample(host.root)
    for_gpu, for_card = sample.switch(0, 0x10, 0, 2)
    sample.function(for_gpu, "0000:13:00.0", NVIDIA_GPU, 0)
    sample.function("", "0000:20:00.0", NVIDIA_GPU, 0)
    for function in range(2):
        add_adapter(sample, for_card, f"0000:14:00.{function}", 0, f"mlx5_{function}")
    add_adapter(sample, "", "0000:30:00.0", 0, "mlx5_2")
    assert ports_for(host, sample.gpus) == ["mlx5_0", "mlx5_2"]


@pytest.mark.parametrize("gpu, other", [
    (("0x1d94", "0x0b4000", "gpu"), ("0x8086", "0x0b4000", "qat_4xxx")), (NVIDIA_GPU, ("0x10de", "0x030000", "nvidia")),
], ids=["co-processors and QuickAssist", "compute GPUs and a display card"])
def test_a_gpu_competes_only_with_its_own_kind(host, gpu, other):
    sample = Sample(host.root)
    for number in range(2):
        sample.function("", f"0000:00:0{number + 1}.0", other, 0)
        sample.function("", f"0000:00:0{number + 3}.0", gpu, 0)
        add_adapter(sample, "", f"0000:00:0{number + 5}.0", 0, f"mlx5_{number}")
    assert ports_for(host, ["00:03.0", "00:04.0"]) == ["mlx5_0", "mlx5_1"]


def test_a_gpu_gets_no_port_that_the_container_lacks(host, tray):
    for number in [0, 2]:
        host.write(f"dev/infiniband/uverbs{number}", "")
    assert ports_for(host, tray.gpus) == ["mlx5_0", "mlx5_0", "mlx5_2", "mlx5_2"]
    remove(host, "dev")
    assert ports_for(host, tray.gpus) == PAIRED


class RandomTree:
    """Host bridges on two NUMA nodes, each with switches that may have a switch below them.

    A place is a path: the NUMA node, the host bridge, and the switches down to the function.
    """

    def __init__(self, host, chance):
        self.sample = Sample(host.root)
        self.buses = itertools.count(1)
        self.directories = {}
        self.places = []
        for domain in range(chance.randint(2, 3)):
            bridge = (domain // 2, domain)
            self.places.append(bridge)
            for switch in range(chance.randint(1, 2)):
                self.places += [(*bridge, switch), (*bridge, switch, 0)][:chance.randint(1, 2)]

    def bridge(self, parent, place):
        address = f"{place[1]:04x}:{next(self.buses):02x}:00.0"
        return self.sample.function(parent or f"sys/devices/pci{place[1]:04x}:00", address, BRIDGE, place[0])

    def slot(self, place):
        """A new root port, or a new downstream port of the place's switch."""
        if len(place) > 2 and place not in self.directories:
            self.directories[place] = self.bridge(self.slot(place[:-1]), place)
        return self.bridge(self.directories.get(place), place)

    def add_gpu(self, place):
        address = f"{place[1]:04x}:{next(self.buses):02x}:00.0"
        self.sample.function(self.slot(place), address, NVIDIA_GPU, place[0])
        return address

    def add_card(self, place, ports):
        slot, bus = self.slot(place), next(self.buses)
        for function in range(ports):
            add_adapter(self.sample, slot, f"{place[1]:04x}:{bus:02x}:00.{function}", place[0], f"hca{bus}_{function}")
        return [f"hca{bus}_{function}" for function in range(ports)]


def distance(one, other):
    """From 0 for PIX to 4 for SYS."""
    shared = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], zip(one, other)))
    return 4 - shared if shared < 3 else 0 if one == other else 1


@pytest.mark.parametrize("seed", range(24))
def test_no_assignment_is_nearer_and_none_as_near_is_more_even(host, seed):
    chance = random.Random(seed)
    tree = RandomTree(host, chance)
    gpus = {tree.add_gpu(place): place for place in chance.choices(tree.places, k=chance.randint(3, 5))}
    ports = {}
    while len(ports) < 4:
        # Most cards are beside a GPU, so that near and far GPUs want the same ports.
        place = chance.choice(chance.choice([tree.places, list(gpus.values()), list(gpus.values())]))
        ports.update(dict.fromkeys(tree.add_card(place, chance.randint(1, 2)), place))

    def distances(assignment):
        return [distance(place, ports[port]) for place, port in zip(gpus.values(), assignment)]

    def loads(assignment):
        return sorted(Counter(assignment).values(), reverse=True)

    ours = ports_for(host, gpus)
    for other in itertools.product(ports, repeat=len(gpus)):
        if all(theirs <= own for theirs, own in zip(distances(other), distances(ours))):
            assert distances(other) == distances(ours) and loads(other) >= loads(ours), (ours, other)


@pytest.mark.parametrize("seed", range(4))
def test_a_gpu_with_one_adapter_on_its_own_switch_gets_that(host, seed):
    chance = random.Random(seed)
    tree = RandomTree(host, chance)
    switches = [place for place in tree.places if len(place) > 2]
    chance.shuffle(switches)
    tree.add_card(tree.places[0], 2)
    pairs = {tree.add_gpu(place): tree.add_card(place, 1)[0] for place in switches}
    assert ports_for(host, pairs) == list(pairs.values())
