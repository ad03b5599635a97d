"""audit --cabling: exactly the faults are named, on fabrics of every healthy shape."""
import csv
import io
import json
import random
import re

import pytest

import fabrics
from conftest import SOURCE
from fabrics import rail_optimised

FACTORY = "MT4129 ConnectX7   Mellanox Technologies"
MLX5 = [f"mlx5_{number}" for number in range(8)]
HCA = [f"HCA-{number}" for number in range(1, 9)]


def audit(host, fabric, *options, program="ibnetdiscover", code=None):
    return host.run("audit", "--cabling", *options, "-", input=fabrics.dump(fabric, program), code=code)


def found(host, fabric, program="ibnetdiscover"):
    result = audit(host, fabric, "--json", program=program)
    report = json.loads(result.stdout)
    assert result.returncode == bool(report["cabling"] or report["summary"]["problems"])
    return sorted((row["host"], row["problem"], row["rail"]) for row in report["cabling"])


def faulty():
    fabric = fabrics.miscabled()
    fabric.named("gpu002 mlx5_0").rate = (4, "EDR")
    return fabric


@pytest.mark.parametrize("program", sorted(fabrics.WITH_SWITCHES))
def test_text_says_what_to_do_for_each_host(host, program):
    result = audit(host, faulty(), program=program, code=1)
    assert result.stdout.split("\n\n")[1].splitlines() == [
        "cabling: 3 of 8 hosts have a problem",
        "  Compared: the rails of 8 hosts, the leaves of 7, the links of 8.",
        "  gpu002: swap the cables of mlx5_1 (leaf3 port 2) and mlx5_3 (leaf1 port 2)",
        "  gpu002: reseat or replace the cable of mlx5_0 (leaf0 port 2): it runs at 4X EDR, and most at 4X NDR",
        "  gpu005: check the cable and the card of mlx5_2: the fabric shows only 3 of 4 adapters",
        "  gpu007: reseat or replace the cable of mlx5_3 (leaf3 port 7): it runs at 1X NDR, and most at 4X NDR"]
    assert result.stderr == ""


def test_the_manual_shows_real_output(host):
    manual = (SOURCE / "docs/man/rdma-stack-audit.8").read_text()
    assert f"rails.txt\n{audit(host, fabrics.miscabled()).stdout}.EE" in manual


def test_without_the_option_the_cabling_is_not_judged(host):
    assert not [key for key in host.json("audit", "-", input=fabrics.dump(faulty(), "ibnetdiscover")) if "cabl" in key]


def test_json_and_csv_have_the_same_problems(host):
    fabric = faulty()
    problems = json.loads(audit(host, fabric, "--json", code=1).stdout)["cabling"]
    assert problems[0] == {
        "problem": "rail-swapped", "host": "gpu002", "rail": "mlx5_1",
        "guid": f"{fabric.named('gpu002 mlx5_1').guid:#018x}", "switch": "leaf3",
        "switch_guid": f"{fabric.named('leaf3').guid:#018x}", "switch_port": 2,
        "message": "swap the cables of mlx5_1 (leaf3 port 2) and mlx5_3 (leaf1 port 2)"}
    assert [(row["problem"], row["rail"], row["switch"]) for row in problems[1:]] == [
        ("rail-swapped", "mlx5_3", "leaf1"), ("link-slow", "mlx5_0", "leaf0"), ("rail-missing", "mlx5_2", None),
        ("link-slow", "mlx5_3", "leaf3")]
    rows = list(csv.DictReader(io.StringIO(audit(host, fabric, "--format=csv", "--hosts=x,", code=1).stdout)))
    assert len(rows) == 31 + 1 + 5 and all(None not in [*row, *row.values()] for row in rows)
    assert [{key: row[key] for key in problems[0]} for row in rows[32:]] == [
        {key: str(value or "") for key, value in problem.items()} for problem in problems]


@pytest.mark.parametrize("program", ["ibhosts", "ibnodes", "saquery"])
def test_a_format_without_links_shows_missing_rails_and_is_told_what_it_lacks(host, program):
    assert found(host, faulty(), program) == [("gpu005", "rail-missing", "mlx5_2")]
    result = audit(host, rail_optimised(), program=program, code=0)
    assert "the rails of 8 hosts, the leaves of 0, the links of 0" in result.stdout
    assert "has no switch ports" in result.stderr and "has no link speeds" in result.stderr


def test_too_few_hosts_give_no_verdict(host):
    fabric = rail_optimised(hosts=3)
    fabric.unplug(fabric.named("gpu001 mlx5_0"))
    fabric.swap(fabric.named("gpu002 mlx5_1"), fabric.named("gpu002 mlx5_2"))
    fabric.named("gpu003 mlx5_3").rate = (1, "SDR")
    result = audit(host, fabric, code=0)
    assert result.stdout.endswith("\ncabling: no verdict on 3 hosts\n") and "too few hosts" in result.stderr


@pytest.mark.parametrize("text", [FACTORY, "localhost mlx5_2", "", "gpu006 mlx5_2"])
def test_a_badly_named_adapter_may_be_the_missing_one(host, text):
    fabric = rail_optimised()
    fabric.named("gpu005 mlx5_2").text = text
    assert found(host, fabric) == [("gpu005", "rail-missing", "mlx5_2")]
    assert audit(host, fabric).stdout.endswith("3 of 4 adapters; it may be one of the badly named ones\n")


def test_a_placeholder_forms_no_host(host):
    host.configure("[description]\nplaceholders = gpu000\n")
    fabric = rail_optimised()
    fabric.unplug(fabric.named("gpu005 mlx5_2"))
    for adapter in fabric.host_adapters():
        adapter.text = adapter.text.replace("gpu005", "gpu000")
    assert found(host, fabric) == []


def test_a_lost_card_renumbers_the_rest_and_that_is_no_swap(host):
    fabric = rail_optimised()
    fabric.unplug(fabric.named("gpu005 mlx5_0"))
    for rail in (1, 2, 3):
        fabric.named(f"gpu005 mlx5_{rail}").text = f"gpu005 mlx5_{rail - 1}"
    assert found(host, fabric) == [("gpu005", "rail-missing", "mlx5_3")]


@pytest.mark.parametrize("lost, named", [([0, 3], ["mlx5_0", "mlx5_3"]), ([0, 1, 3], [])])
def test_a_host_with_less_than_half_is_another_model(host, lost, named):
    fabric = rail_optimised()
    for rail in lost:
        fabric.unplug(fabric.named(f"gpu005 mlx5_{rail}"))
    assert [rail for _, _, rail in found(host, fabric)] == named


@pytest.mark.parametrize("sizes, lacking", [
    ({4: 12, 1: 40, 2: 1}, ["mlx5_2", "mlx5_3"]), ({4: 10, 2: 30, 3: 1}, ["mlx5_3"]),
    ({4: 20, 2: 12}, []), ({2: 20, 1: 15}, []), ({4: 20, 3: 10}, ["mlx5_3"] * 10)])
def test_models_that_share_a_name_are_told_apart(host, sizes, lacking):
    fabric = fabrics.Fabric()
    leaves = [fabric.switch(f"leaf{rail}", ports=64) for rail in range(4)]
    for number, size in enumerate(size for size, hosts in sizes.items() for _ in range(hosts)):
        for rail in range(size):
            fabric.adapter(f"nid{number} mlx5_{rail}", leaves[rail])
    assert [rail for _, _, rail in found(host, fabric)] == lacking
    assert ("taken for another model" in audit(host, fabric).stderr) == (not lacking)


def test_a_host_may_give_its_domain_on_only_some_adapters(host):
    fabric = rail_optimised()
    for adapter in fabric.host_adapters():
        adapter.text = adapter.text if adapter.text == "gpu003 mlx5_1" else adapter.text.replace(" ", ".example ")
    assert found(host, fabric) == []


def test_half_a_split_cable_may_be_unused_but_has_no_wide_neighbour(host):
    fabric = fabrics.Fabric()
    leaf = fabric.switch("leaf", ports=24)
    for number in range(1, 25):
        fabric.adapter(f"n{number} mlx5_0", leaf, rate=(2 if number > 16 or number == 3 else 4, "HDR"))
    fabric.unplug(fabric.named("n18 mlx5_0"))
    assert found(host, fabric) == [("n3", "link-slow", "mlx5_0")]


def test_three_cables_in_a_ring_are_each_moved(host):
    fabric = rail_optimised()
    for rail in (1, 2):
        fabric.swap(fabric.named("gpu004 mlx5_0"), fabric.named(f"gpu004 mlx5_{rail}"))
    assert audit(host, fabric).stdout.splitlines()[-3:] == [
        f"  gpu004: move the cable of mlx5_{rail} (leaf{leaf} port 4) to a leaf of its rail: "
        f"that leaf serves mlx5_{leaf}" for rail, leaf in [(0, 2), (1, 0), (2, 1)]]


def test_switches_with_one_text_go_by_their_guid(host):
    fabric = faulty()
    for leaf in fabric.nodes[:4]:
        leaf.text = "Quantum-2 Mellanox Technologies"
    assert f"mlx5_1 (switch {fabric.nodes[3].guid:#018x} port 2) and" in audit(host, fabric).stdout


def test_the_device_may_stand_before_the_host(host):
    fabric = faulty()
    for adapter in fabric.host_adapters():
        adapter.text = " ".join(reversed(adapter.text.split()))
    assert found(host, fabric) == found(host, faulty())


def test_a_description_of_one_word_has_a_link_too(host):
    fabric = rail_optimised(rails=1)
    for adapter in fabric.host_adapters():
        adapter.text = adapter.text.split()[0]
    fabric.named("gpu003").rate = (1, "NDR")
    assert found(host, fabric) == [("gpu003", "link-slow", None)]


@pytest.mark.parametrize("program", ["ibnetdiscover", "iblinkinfo"])
def test_each_speed_is_slower_than_the_next(host, program):
    speeds = [speed for speed in fabrics.SIGNALLING if speed != "???"]
    fabric = rail_optimised(rails=len(speeds) - 1)
    for adapter in fabric.host_adapters():
        adapter.rate = (4, speeds[int(adapter.text[-1]) + ("gpu001" not in adapter.text)])
    assert re.findall(r"at 4X (\w+), and most at 4X (\w+)", audit(host, fabric, program=program).stdout) == list(
        zip(speeds, speeds[1:]))


@pytest.mark.parametrize("usual, rates, slow", [
    ((4, "HDR"), {3: (2, "NDR"), 4: (4, "NDR")}, []),
    ((4, "HDR"), {3: (2, "HDR"), 4: (2, "HDR")}, []),
    ((4, "HDR"), {4: (2, "HDR"), 5: (2, "HDR")}, [4, 5]),
    ((4, "HDR"), dict.fromkeys(range(1, 9), (4, "EDR")), []),
    ((4, "HDR"), dict.fromkeys(range(1, 9), (4, "SDR")), range(1, 9)),
    ((4, "HDR"), {3: (4, "???")}, []),
    ((4, "???"), {3: (1, "???")}, [3]),
], ids=["as fast", "one split cable", "two sockets", "older leaf", "leaf at SDR", "unknown speed", "only widths"])
def test_which_links_are_slow(host, usual, rates, slow):
    fabric = fabrics.Fabric()
    leaves = [fabric.switch(f"leaf{number}") for number in range(3)]
    for number in range(24):
        fabric.adapter(f"n{number + 1} mlx5_0", leaves[number // 8], rate=rates.get(number + 1, usual))
    assert [name for name, _, _ in found(host, fabric)] == [f"n{number}" for number in slow]


def test_a_lost_plane_makes_a_narrow_link(host):
    fabric = fabrics.Fabric()
    planes = [fabric.switch(f"plane{number}") for number in range(4)]
    for number in range(5):
        fabric.adapter(f"gpu{number} mlx5_0", *planes[:4 if number else 3], has_planes=True)
    assert audit(host, fabric).stdout.endswith("mlx5_0 (plane0 port 1): it runs at 3X XDR, and most at 4X XDR\n")


def test_names_stay_text(host):
    fabric = faulty()
    for node in fabric.nodes:
        node.text = "=\x9b" + node.text.replace("mlx5", "@\x07").replace("leaf", "\x1b[2J")
    for form in ("text", "json", "csv"):
        output = audit(host, fabric, "--format", form, code=1).stdout
        assert "swap the cables" in output and re.fullmatch(r"[ -~\n]+", output)
    assert not [cell for row in csv.reader(io.StringIO(output)) for cell in row if cell.startswith(("=", "@"))]


class Site:
    """A healthy fabric of one shape. `hosts` has the adapters of those hosts on which any fault should show."""

    def __init__(self, rng):
        self.rng, self.fabric, self.hosts = rng, fabrics.Fabric(), {}
        self.rails = rng.choice([4, 8])
        self.rate = (4, rng.choice(["EDR", "HDR", "NDR"]))
        self.leaves_serve_rails = True

    def leaves(self, count):
        return [self.fabric.switch(f"leaf{len(self.fabric.nodes)}", ports=64) for _ in range(count)]

    def add(self, name, rails, leaves, rate=None):
        return [self.fabric.adapter(f"{name} {rail}", leaf, rate=rate or self.rate)
                for rail, leaf in zip(rails, leaves)]

    def pod(self, *namings, prefix="gpu", rate=None):
        leaves = self.leaves(self.rails)
        for rails in namings or [MLX5]:
            for _ in range(self.rng.randint(12, 16)):
                name = f"{prefix}{len(self.hosts) + 1}"
                self.hosts[name] = self.add(name, rails, leaves, rate)
        return leaves

    def two_namings(self):
        self.pod(MLX5, HCA)

    def other_slots(self):
        leaves = self.pod()
        self.add("gpu901", [f"mlx5_{number}" for number in range(1, 9)], leaves)
        self.add("gpu902", [f"ibp{number}s0" for number in range(8)], leaves[::-1])

    def all_rails_on_one_leaf(self):
        self.rails, self.leaves_serve_rails = 8, False
        for leaf in self.leaves(6):
            for _ in range(2):
                name = f"gpu{len(self.hosts) + 1}"
                self.hosts[name] = self.add(name, MLX5, [leaf] * 8)

    def login_and_storage(self):
        leaves = self.pod()
        self.add("login1", MLX5[:2], leaves[1::-1])
        for number in range(self.rng.randint(1, 6)):
            self.add(f"oss{number}", MLX5[:2], leaves[2:], (4, "FDR"))
        storage = self.leaves(1)
        for name in self.hosts:
            self.add(name, ["mlx5_9"], storage, (4, "FDR"))

    def one_adapter_or_four(self):
        self.rails = 4
        leaves = self.pod(prefix="nid")
        for number in range(self.rng.choice([2, 8, 40])):
            self.add(f"nid{900 + number}", MLX5, [self.rng.choice(leaves)], (2, self.rate[1]))

    def planes(self):
        leaves = [self.leaves(4) for _ in range(self.rails)]
        for number in range(12):
            self.hosts[f"gpu{number}"] = [self.fabric.adapter(f"gpu{number} {rail}", *leaf, has_planes=True)
                                          for rail, leaf in zip(MLX5, leaves)]

    def split_cables(self):
        for rate in [None, None, None, (2, self.rate[1])]:
            self.pod(rate=rate)

    def damage(self):
        """Returns the problems that it made."""
        made = []
        for name in self.rng.sample(sorted(self.hosts), 3):
            one, other = self.rng.sample(self.hosts[name], 2)
            problem = self.rng.choice(["rail-missing", "link-slow"] + ["rail-swapped"] * self.leaves_serve_rails)
            made.append((name, problem, one.text.split()[1]))
            if problem == "rail-missing":
                self.fabric.unplug(one)
            elif problem == "link-slow":
                width, speed = one.rate
                one.rate = self.rng.choice([(width, "SDR"), (width, "QDR")] + [(1, speed)] * (width > 1))
            else:
                self.fabric.swap(one, other)
                made.append((name, problem, other.text.split()[1]))
        return sorted(made)


SHAPES = [Site.two_namings, Site.other_slots, Site.all_rails_on_one_leaf, Site.login_and_storage,
          Site.one_adapter_or_four, Site.planes, Site.split_cables]


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.__name__)
@pytest.mark.parametrize("seed", range(4))
def test_a_healthy_fabric_has_no_problem_and_then_exactly_the_damage(host, shape, seed):
    site = Site(random.Random(f"{shape.__name__} {seed}"))
    shape(site)
    site.rng.shuffle(site.fabric.nodes)
    program = sorted(fabrics.WITH_SWITCHES)[seed % len(fabrics.WITH_SWITCHES)]
    assert found(host, site.fabric, program) == []
    damage = site.damage()
    assert found(host, site.fabric, program) == damage
