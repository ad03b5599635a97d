"""near= and gpu=, on PCI trees of many shapes."""
import random
from collections import Counter

import pytest
from adapters import make_sample, set_port
from sample_hosts import AMD_GPU, BMC_DISPLAY, BRIDGE, CONNECTX_7, INFINIBAND, NVIDIA_GPU, Sample


def found(host, selector, fields="device,distance"):
    return host.run("find", selector, "--print", fields).stdout.splitlines()


def add_adapter(sample, parent, address, numa, name):
    sample.infiniband(sample.function(parent, address, INFINIBAND, numa), name, f"ib-{name}", CONNECTX_7,
                      "400 Gb/sec (4X NDR)")


@pytest.mark.parametrize("shape, protocol, prefix, distance", [
    ("hgx", "infiniband", "mlx5_", "PIX"), ("amd-node", "roce", "ionic_", "PIX"),
    ("xdr-tray", "infiniband", "mlx5_", "NODE"), ("cloud-vm", "infiniband", "mlx5_", "SYS"),
])
def test_each_gpu_of_a_sample_host_gets_its_own_rail(host, shape, protocol, prefix, distance):
    gpus = make_sample(shape, host.root).gpus
    assert [found(host, f"{protocol},gpu={gpu}") for gpu in gpus] == [
        [f"{prefix}{rail} {distance}"] for rail in range(len(gpus))]


def test_every_distance(host):
    sample = Sample(host.root)
    for_gpu, beside, for_switch = sample.switch(0, 0x10, 0, 3)
    sample.function(for_gpu, "0000:1b:00.0", NVIDIA_GPU, 0)
    add_adapter(sample, beside, "0000:1c:00.0", 0, "pix")
    inner = sample.function(sample.function(for_switch, "0000:1d:00.0", BRIDGE, 0), "0000:1e:00.0", BRIDGE, 0)
    add_adapter(sample, inner, "0000:1f:00.0", 0, "pxb")
    add_adapter(sample, sample.function("", "0000:10:02.0", BRIDGE, 0), "0000:20:00.0", 0, "phb")
    add_adapter(sample, "", "0001:10:00.0", 0, "node")
    add_adapter(sample, "", "10000:10:00.0", 1, "sys")
    host.add_device("soft", pci=False)
    others = ""
    for name in ["pix", "pxb", "phb", "node", "sys"]:
        assert found(host, f"near=00000000:1B:00.0{others}") == [f"{name} {name.upper()}"]
        others += f",name!={name}"
    assert found(host, f"near=1b:00.0{others}", "device") == ["soft"]
    assert found(host, "near!=1b:00.0,name=p*", "device") == ["phb", "pxb"]


def test_one_numa_node_needs_no_word_from_the_firmware(host):
    gpu = make_sample("cloud-vm", host.root).gpus[0]
    host.write("sys/devices/system/node/online", "0\n")
    assert found(host, f"infiniband,near={gpu}") == [f"mlx5_{rail} NODE" for rail in range(4)]


def test_only_ports_that_meet_the_other_conditions_compete(host):
    gpu = make_sample("hgx", host.root).gpus[0]
    set_port(host, "mlx5_0", state="1: DOWN")
    assert found(host, f"gpu={gpu}") == ["mlx5_0 PIX"]
    assert found(host, f"infiniband,active,near={gpu}") == [f"mlx5_{rail} NODE" for rail in [1, 2, 3]]
    host.set_hostname("node08")
    host.run("describe", f"infiniband,active,near={gpu}")
    assert [host.text(f"mlx5_{number}").split()[0] for number in [0, 1, 10]] == ["node07", "node08", "node07"]


def test_a_groups_order_says_which_gpu_gets_which_port(host):
    gpus = make_sample("cloud-vm", host.root).gpus
    host.configure("[group compute]\nports = ib2 ib3 ib0 ib1")
    assert [found(host, f"@compute,gpu={gpu}", "netdev")[0] for gpu in gpus] == ["ib2", "ib3", "ib0", "ib1"]


def test_what_is_no_gpu_is_named(host):
    make_sample("hgx", host.root)
    assert '0000:02:00.0 is no GPU; did you mean "near=0000:02:00.0"?' in host.run("find", "gpu=02:00.0", code=1).stderr
    assert "has no PCI function 0000:77:00.0" in host.run("find", "near=77:00.0", code=1).stderr
    assert "the GPU's PCI address" in host.run("find", "gpu=0", code=2).stderr
    assert "needs near= or gpu=" in host.run("find", "ib0", "--print", "distance", code=2).stderr


@pytest.mark.parametrize("seed", range(6))
def test_gpus_with_the_same_nearest_ports_share_them_evenly(host, seed):
    """A place is a NUMA node, a host bridge, and a switch below it or None."""
    chance = random.Random(seed)
    sample = Sample(host.root)
    sample.function("", "0000:00:1f.0", BMC_DISPLAY, 0)
    places = [(domain // 2, domain, switch) for domain in range(chance.randint(1, 3)) for switch in [None, 0]]
    slots = {domain: sample.switch(domain, 0, numa, 16) for numa, domain, switch in places if switch is not None}
    places = chance.sample(places, 2)
    kind = chance.choice([NVIDIA_GPU, AMD_GPU])
    gpus, adapters = {}, {}
    for number, is_gpu in enumerate([True] * chance.randint(4, 8) + [False] * chance.randint(2, 8)):
        numa, domain, switch = place = chance.choice(places)
        parent = "" if switch is None else slots[domain][number]
        address = f"{domain:04x}:00:{number + 2:02x}.0" if switch is None else f"{domain:04x}:{number + 3:02x}:00.0"
        if is_gpu:
            sample.function(parent, address, kind, numa)
            gpus[address] = place
        else:
            add_adapter(sample, parent, address, numa, f"hca{number}")
            adapters[f"hca{number}"] = place

    def distance(one, other):
        return 3 if one[0] != other[0] else 2 if one[1] != other[1] else 1 if None in (one[2], other[2]) else 0

    shares = {}
    for address, place in gpus.items():
        least = min(distance(place, other) for other in adapters.values())
        nearest = [name for name, other in adapters.items() if distance(place, other) == least]
        assert found(host, f"near={address}", "device") == nearest
        chosen, = found(host, f"gpu={address}", "device")
        assert chosen in nearest
        shares.setdefault(tuple(nearest), Counter(dict.fromkeys(nearest, 0)))[chosen] += 1
    assert all(max(share.values()) - min(share.values()) <= 1 for share in shares.values())
