"""The man pages, the completion and the udev rules stay in step with the binary."""
import re

import pytest
from completion import complete
from conftest import SOURCE, run
from guide_host import GuideHost


def options_in(help_text):
    return set(re.findall(r"^  (--[a-z-]+)", help_text, re.M))


HELP = run("--help").stdout
COMMANDS = re.findall(r"^  ([a-z]+) ", HELP.split("Commands:")[1].split("\n\n")[0], re.M)
COMMON_OPTIONS = options_in(HELP)


def page(name):
    text = (SOURCE / "docs/man" / name).read_text()
    return re.sub(r"\\f[BIPR]", "", text.replace("\\-", "-"))


def parts(text, macro):
    """The text under each heading, by the heading's first word."""
    return {part.split()[0].strip('"[]'): part for part in text.split(f"\n.{macro} ")[1:]}


def entries(text):
    return re.findall(r"^\.T[PQ]\n(.*)", text, re.M)


def names_in(text):
    """What its entries are about, without their remarks in brackets."""
    return [name for entry in entries(text) for name in re.sub(r" \(.*?\)", "", entry).split(", ")]


def documented_options(text):
    return set(re.findall(r"--[a-z-]+", "\n".join(entries(text))))


def test_the_help_leads_with_what_people_type():
    assert COMMANDS[:6] == ["status", "check", "find", "wait", "apply", "restart"]


def test_the_manual_has_each_command_and_common_option():
    sections = parts(page("rdma-stack.8"), "SH")
    assert list(parts(sections["COMMANDS"], "SS")) == COMMANDS
    assert documented_options(sections["OPTIONS"]) == COMMON_OPTIONS


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_has_exactly_the_options_of(command):
    help_text = run(command, "--help").stdout
    [name] = re.findall(r"^See (\S+)\(8\)", help_text, re.M)
    sections = parts(page(f"{name}.8"), "SH")
    text = parts(sections["COMMANDS"], "SS")[command] if name == "rdma-stack" else sections["OPTIONS"]
    assert documented_options(text) - COMMON_OPTIONS == options_in(help_text) - COMMON_OPTIONS


def test_the_manual_lists_every_finding(host):
    ids = host.run("check", "--ignore", "?", code=2).stderr.split("Findings: ")[1].split()
    assert sorted(names_in(parts(page("rdma-stack-check.8"), "SH")["FINDINGS"])) == sorted(ids)


def test_the_manual_lists_every_unit():
    units = {file.stem.replace("@", "@SELECTOR") for file in (SOURCE / "units").glob("*.in")}
    assert set(names_in(parts(page("rdma-stack.8"), "SH")["UNITS"])) == units | {"rdma-ndd.service"}


def test_the_manual_lists_every_obstacle():
    lists = re.findall(r"forceable_ids\[\] = {(.*?)}", (SOURCE / "src/restart/assess/obstacles.h").read_text(), re.S)
    text = parts(page("rdma-stack-restart.8"), "SH")["OBSTACLES"]
    assert [names_in(part) for part in text.split("Nothing goes past these")] == [
        re.findall(r'"(.*?)"', ids) for ids in lists]


@pytest.mark.parametrize("name, arguments", [
    ("rdma-stack.8", "status"), ("rdma-stack.8", "apply"), ("rdma-stack.8", "config"), ("rdma-stack.8", "wait"),
    ("rdma-stack.8", "load --list"), ("rdma-stack-check.8", "check ib9"), ("rdma-stack-restart.8", "restart"),
    ("rdma-stack-audit.8", "audit --cabling topology.txt"),
])
def test_the_manual_has_each_json_field(tmp_path, name, arguments):
    fields = set(re.findall(r'"(\w+)": ', GuideHost(tmp_path).shell(f"rdma-stack --json {arguments}").stdout))
    assert "version" in fields
    assert fields - {"version"} - set(re.findall(r"\\fB(\w+)", (SOURCE / "docs/man" / name).read_text())) == set()


@pytest.mark.parametrize("command, output",
                         re.findall(r"^\$ (rdma-stack.*)\n((?:[^$.].*\n)*)", page("rdma-stack.8"), re.M))
def test_the_manuals_examples_show_real_output(tmp_path, command, output):
    assert GuideHost(tmp_path).shell(command).stdout == output


def test_the_manual_has_each_selector_key_and_field(host):
    keys = host.run("find", "colour=red", code=2).stderr.split("the keys are ")[1].split()
    assert [key for key in keys if f"{key}=" not in "\n".join(entries(page("rdma-stack.8")))] == []
    fields = run("find", "--help").stdout.split("A FIELD is one of:")[1].split("\n\n")[0].split()
    commands = parts(parts(page("rdma-stack.8"), "SH")["COMMANDS"], "SS")
    assert "mtu" in fields and set(fields) - {"guid"} <= set(names_in(commands["find"]))


def test_the_configuration_manual_has_each_key_and_a_valid_example(host):
    sections = parts(page("rdma-stack.conf.5"), "SH")
    host.configure(sections["EXAMPLE"].split(".EX")[1].split(".EE")[0])
    keys = {(setting["section"].split()[0], setting["key"]) for setting in host.json("config")["settings"]}
    assert keys == {(section, key) for section, text in parts(sections["SECTIONS"], "SS").items()
                    for key in names_in(text) if "%" not in key}


def test_completion_offers_the_commands():
    assert complete("rdma-stack ") == set(COMMANDS)
    assert complete("rdma-stack --root status --json des") == {"describe"}


@pytest.mark.parametrize("command", COMMANDS)
def test_completion_offers_the_options_of(command):
    assert complete(f"rdma-stack {command} --") == options_in(run(command, "--help").stdout)


def test_completion_knows_the_restart_link(host):
    host.add_device("mlx5_0")
    assert complete("rdma-stack-restart --") == complete("rdma-stack restart --")
    assert complete(f"rdma-stack-restart --root {host.root} m") == {"mlx5_0"}


@pytest.mark.parametrize("typed, offered", [
    ("status ml", {"mlx5_0", "mlx5_1"}),
    ("find mlx5_1:", {"1", "2"}),
    ("wait active,ml", {"active,mlx5_0", "active,mlx5_1"}),
    ("audit --via ml", {"mlx5_0", "mlx5_1"}),
    ("status odd", {r"odd\$\(name\)"}),
    ("audit --format ", {"text", "json", "csv"}),
    ("audit --format=c", {"csv"}),
    ("wait --timeout ", set()),
    ("watch ", set()),
])
def test_completion_offers_devices_and_values(host, typed, offered):
    host.add_device("mlx5_0")
    host.add_device("mlx5_1", ports=2)
    host.add_device("odd$(name)")
    assert complete(f"rdma-stack --root={host.root} {typed}") == offered


def test_the_udev_rule_names_the_drivers_whose_rdma_half_we_load(host):
    [drivers] = re.findall(r'DRIVER=="(.*?)"', (SOURCE / "rules/90-rdma-stack.rules.in").read_text())
    halves = set()
    for number, driver in enumerate(drivers.split("|")):
        host.bind(f"0000:{number:02x}:00.0", driver)
        [half] = host.json("load", f"0000:{number:02x}:00.0")["modules"]
        halves.add(half)
    assert halves == set(re.findall(r"^(\w+) optional$", host.run("load", "--list").stdout, re.M))
