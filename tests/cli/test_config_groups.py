"""Groups and declared settings, as the configuration reads them and as find and config show them."""
import re

import pytest
from adapters import SHAPES, add_infiniband, make_sample, remove, set_function, set_port

RAILS = ["0000:18:00.0", "0000:40:00.0", "0000:4f:00.0"]
CLEAN = f"""[group compute]
ports = {" ".join(RAILS)}
count = 3
rate = 400
firmware = 28.39.* 28.41.*
pcie = 32GT/s x16
limits = link_downed:2 symbol_error:100
name = mlx5_rail%i
roce-mode = v2
roce-tos = 106
traffic-class = 104
trust = dscp
pfc = 3 4

[soft rxe0]
netdev = eth0
"""
MEANT = {"ports": RAILS, "count": 3, "rate": 400, "firmware": ["28.39.*", "28.41.*"], "pcie": "32GT/s x16",
         "limits": ["link_downed:2", "symbol_error:100"], "name": "mlx5_rail%i", "roce-mode": "v2", "roce-tos": 106,
         "traffic-class": 104, "trust": "dscp", "pfc": [3, 4], "netdev": "eth0", "type": "rxe"}


@pytest.fixture
def node(host):
    """The names run against the addresses."""
    for number, address in enumerate(reversed(RAILS)):
        add_infiniband(host, f"mlx5_{number}", f"ib{number}", pci=address)
    host.write("sys/class/dmi/id/product_name", "DGX H100\n")
    return host


def declared(host, code=0):
    return {s["key"]: s["value"] for s in host.json("config", code=code)["settings"] if " " in s["section"]}


def outcome(host, key, code=0):
    return {device["device"]: s["value"] for device in host.json("config", code=code)["devices"]
            for s in device["settings"] if s["key"] == key}


def found(host, *arguments):
    return host.run("find", *arguments).stdout.split()


@pytest.mark.parametrize("old, new", [
    ("\n", "\r\n"), ("\n", "\n    "), ("[group compute]", '[Group "compute"]'),
    *[("rate = 400", f"rate = {rate}") for rate in ["400G", "400 Gb/s", "400Gbps", "400.0", "400 Gb/sec (4X NDR)"]],
    *[("32GT/s x16", link) for link in ["32.0 GT/s x16", "32.0 GT/s PCIe x16", "x16 at 32 GT/s", "Gen5 x16",
                                        "Speed 32GT/s, Width x16"]],
    (" 0000:", "\n    0000:"), (" 0000:4", " \\\n0000:4"), (" 0000:4", ", 0000:4"),
    (" 0000:4", " #0 rail\n\t# the next\n\n\t0000:4"), ("0000:40:00.0", "'0000:40:00.0'"),
    (" 28.41", ",\n  28.41"), (" symbol_error:", "\n  symbol_error: "), ("link_downed:", "LinkDownedCounter="),
    ("roce-mode = v2", "ROCE_MODE = RoCE v2"), ("106", "0x6a"), ("3 4", "4,3"), ("dscp", "DSCP"),
    ("\ncount", "\n        count"), ("eth0", "eth0\ntype = RXE"),
])
def test_values_read_as_meant(host, old, new):
    host.configure(CLEAN.replace(old, new))
    assert declared(host) == MEANT


GROUP = "[group a]\nports = 18:00.0 40:00.0\n"
DEVICE = "[device 18:00.0]\n"


@pytest.mark.parametrize("text, error", [
    ("[group a]\nports = @nope", ':2: unknown group "nope"'),
    ("[group compute]\nports = ib0\n[group b]\nports = group!=compte", ':4: unknown group "compte"; did you mean'),
    ("[group a]\nports = ib0 @a", ":2: group a contains itself"),
    ("[group a]\nports = @b\n[group b]\nports = @a,active", ":4: group b contains itself, through @a"),
    ("[group a]\nports =", ":2: ports is empty"),
    ("[group a]\nrate = 400", ":1: group a has no ports"),
    ("[group a]\nports = mlx5_0,mlx5_1", ':2: "mlx5_0,mlx5_1" can never match'),
    ("[group a]\nports = 18:00.9", ':2: bad selector "18:00.9"'),
    (GROUP + "ports = 4f:00.0", ":3: this section has ports already"),
    (GROUP + "0000:4f:00.0", ':3: unknown key "0000" in [group]; indent the line'),
    ("[group]\nports = ib0", ":1: [group] needs a name"),
    ("[group a b]\nports = ib0", ":1: expected a group's name"),
    (GROUP + "limits = link_down:2", ':3: unknown counter "link_down"; did you mean "link_downed"?'),
    *[(GROUP + f"limits = {text}", ":3: expected COUNTER:LIMIT") for text in ["link_downed", "link_downed:-1", ""]],
    *[(GROUP + f"pcie = {text}", ":3: expected a PCIe speed") for text in ["fast", "33GT/s x16", "x16 x8", "32 16"]],
    *[(GROUP + f"rate = {text}", ":3: expected a rate") for text in ["NDR", "0", "400 MB/s"]],
    (GROUP + "count = many", ":3: expected a number of ports"),
    (GROUP + "  rtae = 400", ':3: unknown key "rtae" in [group]'),
    (DEVICE + "rate = 400", ':2: unknown key "rate" in [device]; it belongs in [group NAME]'),
    ("[description]\nformat = %h rail%i", ":2: %i is an entry's place in a group"),
    (DEVICE + "format = %h rail%i", ":2: %i is an entry's place in a group"),
    (DEVICE + "name = rail%i", ":2: %i is an entry's place in a group"),
    (DEVICE + "name = " + "x" * 20, "is longer than the 19 characters"),
    ("[group a]\nname = " + "x" * 18 + "%i\nports =" + "".join(f" {bus:02x}:00.0" for bus in range(11)),
     ':2: "xxxxxxxxxxxxxxxxxx10" is longer than the 19'),
    *[(DEVICE + f"name = {name}", ":2: expected a device name") for name in ["a/b", "..", "", "mlx5_%d", "a b"]],
    *[(f"[device {selector}]\nname = rail", ":2: a name needs a device that is chosen by PCI address or GUID")
      for selector in ["mlx5_0", "infiniband", "pci!=18:00.0", "18:00.0,name=mlx5_*", "0x0"]],
    ("[group a]\nports = 18:00.0 ib1\nname = rail%i", ':3: a name needs a device that is chosen by PCI address or'),
    ("[group a]\nports = infiniband,active\npfc = 3", ":3: pfc needs entries that hold from the moment"),
    (GROUP + "name = rail", ":3: 0000:18:00.0 and 0000:40:00.0 would both be named rail; put %i"),
    (DEVICE + "name = a\n[device 40:00.0]\nname = a", ":4: 0000:18:00.0 and 0000:40:00.0 would both be named a"),
    (DEVICE + "roce-tos = 300", ':2: expected a number from 0 to 255, found "300"'),
    (DEVICE + "traffic-class = -1", ":2: expected a number from 0 to 255"),
    (DEVICE + "roce-mode = v3", ":2: expected v1 or v2"),
    (DEVICE + "trust = all", ":2: expected dscp or pcp"),
    (DEVICE + "pfc = 3 8", ':2: expected priorities from 0 to 7, such as 3 or 3 4, or none, found "8"'),
    (DEVICE + "pfc = 0,0,0,1,0,0,0,0", ":2: priority 0 is listed twice; mlnx_qos's"),
    ("[device @a]\npfc = 3\n[group a]\nports = ib0", ":1: put the keys for a group in its own section"),
    ("[soft rxe0]", ":1: [soft rxe0] needs netdev"),
    ("[soft a/b]\nnetdev = eth0", ":1: expected a device name"),
    ("[soft rxe0]\nnetdev = ../lo", ":2: expected an interface name"),
    ("[soft rxe0]\nnetdev = eth0\ntype = mlx5", ":3: expected rxe or siw"),
    ("[soft a]\nnetdev = eth0\n[soft b]\nnetdev = eth0", ":4: eth0 has the rxe device a already"),
    ("[group a]\nports =" + " ib0" * 4097, ":2: ports has more than the limit of 4096"),
    ("[group g0]\nports = ib0\n" + "".join(f"[group g{n + 1}]\nports = @g{n} @g{n}\n" for n in range(60)),
     "has more than the limit of 4096 entries"),
], ids=lambda value: value[-30:])
def test_a_mistake_gives_file_line_and_cause(host, text, error):
    host.configure(text)
    errors = host.json("config", code=2)["errors"]
    assert any(re.match(r".*/rdma-stack\.conf:\d+: ", line) and error in line for line in errors), errors


def test_a_bad_setting_costs_only_itself(node):
    node.configure(CLEAN.replace("106", "300").replace("netdev = eth0", "netdev = eth0\ntpye = siw"))
    assert declared(node, code=2) == {key: MEANT[key] for key in MEANT if key not in ["roce-tos", "netdev", "type"]}
    assert len(found(node, "@compute")) == 3


def test_a_group_keeps_its_order_and_a_missing_card_shifts_nothing(node):
    node.configure(CLEAN + "[group compute]\nformat = %h rail%i %%i")
    assert found(node, "@compute") == found(node, "--each", "group=compute") == ["mlx5_2:1", "mlx5_1:1", "mlx5_0:1"]
    remove(node, "sys/class/infiniband/mlx5_1")
    assert outcome(node, "name") == {"mlx5_2": "mlx5_rail0", "mlx5_0": "mlx5_rail2"}
    assert outcome(node, "format") == {"mlx5_2": "%h rail0 %%i", "mlx5_0": "%h rail2 %%i"}
    assert found(node, "@compute") == ["mlx5_2:1", "mlx5_0:1"]


def test_a_groups_format_is_written_despite_mistakes_that_cannot_affect_it(node):
    node.run("describe")
    node.configure(f"[group a]\nports = {' '.join(RAILS)}\nformat = %h rail%i\nrate = fast\nroce-tos = 300")
    node.run("describe", code=2)
    assert [node.text(f"mlx5_{number}") for number in range(3)] == ["node07 rail2", "node07 rail1", "node07 rail0"]
    node.configure("[group a]\nports = 18:00.9\nformat = %h rail%i")
    node.run("describe", code=2)
    assert node.text("mlx5_2") == "node07 rail0"


def test_each_names_every_entry_and_selector_that_fails(node):
    node.configure(CLEAN + "[group all]\nports = @compute")
    set_port(node, "mlx5_1", state="1: DOWN")
    result = node.run("find", "--each", "@all,active", "ib0", "ib9", code=1)
    assert result.stdout == ""
    assert re.findall('nothing matches "(.*?)"', result.stderr) == [
        "0000:40:00.0 of @compute of @all,active", "ib9"]


def test_each_holds_a_group_to_its_count(node):
    node.configure("[group all]\nports = infiniband\ncount = 3")
    assert len(found(node, "--each", "@all,active")) == 3
    assert len(found(node, "--each", f"@all,near={RAILS[0]},active")) > 0
    set_port(node, "mlx5_1", state="1: DOWN")
    result = node.run("find", "--each", "@all,active", code=1)
    assert (result.stdout, result.stderr) == ("", 'rdma-stack: "@all,active" gives 2 of the 3 ports of group all\n')


@pytest.mark.parametrize("header", ["[compute]", "#[group compute]", "group compute]", "[device ib0]", "[modules]"])
def test_a_group_whose_header_is_wrong_does_not_pass_in_silence(node, header):
    node.configure(f"{header}\nports = ib0 ib9")
    assert "rdma-stack.conf:2: " in node.run("check", "--ignore", "config-invalid", code=1).stdout
    assert "it belongs in [group NAME]" in node.run("wait", code=2).stderr


def test_a_machine_in_typographic_quotes_gets_a_warning(node):
    node.configure("[group a]\nmachine = \u201cDGX*\u201d\nports = ib0")
    assert re.search("conf:2: machine .* remove typographic quotes", node.run("check", "--strict", code=1).stdout)


def test_a_device_is_printed_once_though_its_ports_are_apart_in_the_group(node):
    add_infiniband(node, "two", "ib3", "ib4")
    node.configure("[group a]\nports = ib3 ib0 ib4")
    assert found(node, "@a", "--print", "device") == ["two", "mlx5_0"]


def test_a_rail_that_is_listed_twice_gets_a_warning(node):
    node.configure("[group a]\nports = 0000:18:00.0 0000:40:00.0 18:00.0")
    assert 'conf:2: ports lists "18:00.0" twice' in node.run("check", "--strict", code=1).stdout


def test_a_device_section_that_names_no_declared_group_still_loads(node):
    node.configure("[device @a]\nmanage = no")
    assert "[device @a] matches no device" in node.run("config").stderr


def test_an_smi_device_is_in_no_group(host):
    make_sample("xdr-tray", host.root)
    host.configure("[group a]\nports = 0000:03:00.0")
    assert [device["device"] for device in host.json("config")["devices"] if device["groups"]] == ["mlx5_0"]


@pytest.mark.parametrize("entry", ["18:00.0", "18:00.0,port=2", "@inner"])
def test_a_group_stands_for_a_function_that_has_no_device_yet(host, entry):
    host.bind("0000:18:00.0", "mlx5_core")
    host.bind("0000:40:00.0", "bnxt_en")
    host.configure(f"[group a]\nports = {entry}\n[group inner]\nports = 18:00.0")
    assert list(host.json("load", "@a")["modules"]) == list(host.json("load", "18:00.0")["modules"]) != []
    assert "0000:18:00.0 has no RDMA device, though mlx5_core" in host.run("check", "--verbose", "@a", code=1).stdout


def test_a_mistyped_entry_gets_the_spelling_that_was_meant(node):
    node.configure("[group a]\nports = ib0 infinband")
    assert 'did you mean "infiniband"?' in node.run("check", code=1).stdout
    for selectors in [[], ["@a"]]:
        warning = node.run("wait", "--timeout", "0.5", *selectors, code=1).stderr.splitlines()[0]
        assert warning.startswith("rdma-stack: warning: ") and 'did you mean "infiniband"?' in warning


def test_wait_takes_a_part_of_a_group(node):
    node.configure(f"[group a]\nports = {' '.join(RAILS)}")
    set_function(node, "mlx5_0", numa_node=1)
    set_port(node, "mlx5_0", state="2: INIT")
    for selector, code in [("@a,numa=0", 0), ("@a,name!=mlx5_0", 0), ("@a,numa=1", 1), ("@a,numa=2", 1),
                           ("@a,active", 1)]:
        node.run("wait", "--timeout", "0", selector, code=code)
    remove(node, "sys/class/infiniband/mlx5_1")
    node.run("wait", "--timeout", "0", "@a,numa=0", code=1)


def test_the_metrics_show_a_rail_lost_from_a_counted_entry(node):
    node.configure("[group a]\nports = infiniband\ncount = 4")
    assert 'selector="infiniband"} 0' in node.run("check", "--format=prometheus", code=1).stdout


def test_groups_combine_with_other_conditions_and_commands(node):
    node.configure("[group a]\nports = ib2 ib0 mlx5_0\n[group rest]\nports = infiniband,group!=a\n"
                   "[group both]\nports = @rest @a")
    assert found(node, "@both") == ["mlx5_1:1", "mlx5_2:1", "mlx5_0:1"]
    assert found(node, "@both,name!=mlx5_2:1", "--first") == found(node, "group!=a") == ["mlx5_1:1"]
    assert [device["name"] for device in node.json("status", "@a")["devices"]] == ["mlx5_0", "mlx5_2"]
    node.set_hostname("node08")
    node.run("describe", "@rest")
    assert [node.text(f"mlx5_{number}").split()[0] for number in range(3)] == ["node07", "node08", "node07"]


def test_one_file_serves_several_machines(node):
    node.configure("[group compute]\nrate = 400\n[group compute]\nmachine = dgx h1*\nports = ib1\n"
                   "[group compute]\nmachine = DGX B200\nports = ib2\n[group other]\nmachine = XE9680\nports = ib0")
    assert found(node, "@compute") == ["mlx5_1:1"]
    assert "group other is for another kind of machine" in node.run("find", "@other", code=1).stderr
    assert "[group other]  # not for this machine" in node.run("config").stdout
    node.write("sys/class/dmi/id/product_name", "DGX B200\n")
    assert found(node, "@compute") == ["mlx5_2:1"]
    remove(node, "sys/class/dmi")
    assert ":4: this host has no DMI product name" in node.run("config").stderr


def test_a_group_that_is_unknown_or_in_doubt_is_bad_input(node):
    node.configure(CLEAN + "[group storage]\nports = ib0\nmahcine = XE9680\n[group all]\nports = @storage")
    assert 'did you mean "compute"?' in node.run("find", "@compte", code=2).stderr
    assert 'did you mean "@compute"?' in node.run("find", "compute", code=1).stderr
    for group in ["@storage", "@all"]:
        assert ':19: unknown key "mahcine"' in node.run("find", group, code=2).stderr


def test_the_line_read_last_wins_and_config_shows_it(node):
    node.configure("[device infiniband]\nroce-tos = 1\ntrust = pcp\n[group a]\nports = 18:00.0 40:00.0\nroce-tos = 2\n"
                   "[device mlx5_1]\nroce-tos = 3")
    assert outcome(node, "roce-tos") == {"mlx5_0": 1, "mlx5_2": 2, "mlx5_1": 3}
    assert set(outcome(node, "trust").values()) == {"pcp"}
    assert re.search(r"^# mlx5_1 +roce-tos = 3 +\S+conf:8 wins over \S+conf:6$", node.run("config").stdout, re.M)


def test_the_output_reads_back_the_same(node):
    node.configure(CLEAN + "[group b]\nmachine = 'A #1 (x)'\nports = mlx5_[01]\n[device roce]\npfc = none")
    before = [(s["section"], s["key"], s["value"]) for s in node.json("config")["settings"]]
    node.configure(node.run("config").stdout)
    assert [(s["section"], s["key"], s["value"]) for s in node.json("config")["settings"]] == before


def test_a_name_for_two_present_devices_goes_to_neither(node):
    text = "[device 0x2c90300000010]\nname = a\npfc = 3\n[device {}]\nname = a\n[device 18:00.0]\nname = b"
    node.configure(text.format("0x2c90300000099"))
    assert outcome(node, "name") == {"mlx5_0": "a", "mlx5_2": "b"}
    node.configure(text.format("40:00.0"))
    assert ":2: mlx5_0 and mlx5_1 would both be named a" in node.run("config", code=2).stderr
    assert (outcome(node, "name", code=2), outcome(node, "pfc", code=2)) == ({"mlx5_2": "b"}, {"mlx5_0": [3]})


@pytest.mark.parametrize("shape", ["xdr-tray", "bluefield", "switchdev-tray"])
def test_a_name_by_address_goes_to_the_functions_own_device(host, shape):
    make_sample(shape, host.root)
    host.configure("[group a]\nports = 0000:03:00.0\nname = mlx5_rail%i")
    assert outcome(host, "name") == {"mlx5_0": "mlx5_rail0"}


@pytest.mark.parametrize("selector, warning", [
    ("mlx5_9", "[device mlx5_9] matches no device on this host [section-unused]"),
    ("ib0", "[device ib0] matches no device on this host; ib0 is an interface"),
    ("infinband", '[device infinband] matches no device on this host; did you mean "infiniband"?'),
    ("mlx5_0,mlx5_1", '"mlx5_0,mlx5_1" can never match, as commas join conditions'),
])
def test_a_section_that_matches_nothing_gets_a_warning_and_loads(node, selector, warning):
    node.configure(f"[device mlx5_0]\nformat = %h used\n[device {selector}]\nmanage = no")
    assert [f"rdma-stack.conf:3: {warning}" in line for line in node.run("config").stderr.splitlines()] == [True]
    node.run("describe")
    assert node.text("mlx5_0") == "node07 used"


@pytest.mark.parametrize("shape", SHAPES)
def test_a_host_passes_its_own_description(host, shape):
    sample = make_sample(shape, host.root)
    before = host.snapshot()
    text = host.run("config", "--from-host").stdout
    assert host.snapshot() == before
    host.configure(text)
    assert host.run("config").stderr == ""
    assert host.run("check", "--strict").stdout == "No problems found.\n"
    host.run("wait", "--timeout=0")
    groups = ["@" + name for name in re.findall(r"^\[group (.*)\]", text, re.M)]
    assert sorted(found(host, "--each", *groups)) == sorted(sum(sample.data_ports.values(), []))


def test_from_host_gives_what_it_found_in_pci_order(node):
    add_infiniband(node, "mlx4_0", "ib3", "ib4", pci="0000:05:00.0")
    set_port(node, "mlx4_0", 1, rate="56 Gb/sec (4X FDR)")
    set_port(node, "mlx4_0", 2, state="1: DOWN")
    node.write("sys/class/dmi/id/product_name", "Box [1] #2\n")
    text = node.run("config", "--from-host").stdout
    assert "not active: mlx4_0:2 (down)" in text and text.count("Loosen it") == 8
    common = ["machine = Box ?1? ?2", "ports = {}", "rate = {}", "firmware = 20.39.1002", "pcie = 16GT/s x16",
              "mtu = 2044"]
    assert "\n".join(re.findall(r"^[a-z[].*", text, re.M)) == "\n".join(
        ["[group infiniband56]", *common, "[group infiniband100]", *common]).format(
            "0000:05:00.0,port=1", 56, " ".join(RAILS), 100)
    node.configure(text)
    assert found(node, "@infiniband56") == ["mlx4_0:1"]


def test_from_host_needs_an_active_port(host):
    add_infiniband(host, "mlx5_0", "ib0")
    set_port(host, "mlx5_0", state="2: INIT")
    assert "no active data port" in host.run("config", "--from-host", code=1).stderr
