"""The man pages, the completion and the udev rules stay in step with the binary."""
import re

import pytest
from completion import complete
from conftest import SOURCE, run


def options_in(help_text):
    return set(re.findall(r"^  (--[a-z-]+)", help_text, re.M))


HELP = run("--help").stdout
COMMANDS = re.findall(r"^  ([a-z]+) ", HELP.split("Commands:")[1].split("\n\n")[0], re.M)
COMMON_OPTIONS = options_in(HELP)


def page(name):
    return (SOURCE / "docs/man" / name).read_text().replace("\\-", "-")


def parts(text, macro):
    """The text under each heading, by the heading's first word."""
    return {part.split()[0].strip('"[]'): part for part in text.split(f"\n.{macro} ")[1:]}


def entries(text):
    return re.findall(r"^\.T[PQ]\n(.*)", text, re.M)


def documented_options(text):
    return set(re.findall(r"--[a-z-]+", "\n".join(entries(text))))


def test_the_manual_has_each_command_and_common_option():
    sections = parts(page("rdma-stack.8"), "SH")
    assert list(parts(sections["COMMANDS"], "SS")) == COMMANDS
    assert documented_options(sections["OPTIONS"]) == COMMON_OPTIONS


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_has_exactly_the_options_of(command):
    if command == "restart":
        text = page("rdma-stack-restart.8")
    else:
        text = parts(parts(page("rdma-stack.8"), "SH")["COMMANDS"], "SS")[command]
    assert documented_options(text) - COMMON_OPTIONS == options_in(run(command, "--help").stdout) - COMMON_OPTIONS


def test_the_configuration_manual_has_each_key_and_a_valid_example(host):
    sections = parts(page("rdma-stack.conf.5"), "SH")
    host.configure(sections["EXAMPLE"].split(".EX")[1].split(".EE")[0])
    keys = {(setting["section"].split()[0], setting["key"]) for setting in host.json("config")["settings"]}
    assert keys == {(section, entry.split()[1]) for section, text in parts(sections["SECTIONS"], "SS").items()
                    for entry in entries(text) if "%" not in entry}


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
    ("config ", set()),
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
