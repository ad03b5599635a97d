import shutil
import subprocess

import pytest
from completion import complete
from conftest import BINARY, SOURCE, run


def test_version_is_the_one_in_the_source():
    assert run("--version").stdout == "rdma-stack " + (SOURCE / "VERSION").read_text()


@pytest.mark.parametrize("arguments, message", [
    (["aply"], 'did you mean "apply"?'),
    (["describe", "--froce"], 'did you mean "--force"?'),
    (["restrat"], 'did you mean "restart"?'),
    (["start"], '"start"; udev starts all that is needed'),
    (["strat"], 'unknown command "strat"\n'),
    (["list"], 'unknown command "list"\n'),
    (["load", "--force"], 'load has no option "--force"'),
    (["config", "--dry-run"], 'config has no option "--dry-run"'),
    (["apply", "--lease-name"], "--lease-name needs a value"),
    (["apply", "--json=yes"], "--json takes no value"),
    (["watch", "extra"], 'unexpected argument "extra"'),
    (["find"], "find needs an argument"),
    (["wait", "--timeout", "soon"], "number of seconds"),
    (["apply", "--root", "/no/such/directory"], "as the root: No such file"),
    (["apply", "--root", ""], "as the root"),
    (["\033[2J"], '"\\x1b[2J"'),
])
def test_bad_usage_names_the_mistake(host, arguments, message):
    result = host.run(*arguments, code=2)
    assert message in result.stderr
    assert result.stdout == ""


def test_options_may_stand_on_either_side_of_the_command(host):
    host.set_hostname("localhost")
    host.add_device("mlx5_0")
    run("--lease-name", "load", "describe", f"--root={host.root}", "-q", "--", "mlx5_0")
    assert host.text("mlx5_0") == "load mlx5_0"


def test_both_programs_give_the_same_help_for_the_restart():
    own = subprocess.run([BINARY + "-restart", "--help"], capture_output=True, text=True, check=True)
    assert own.stdout == run("restart", "--help").stdout


def test_restart_executes_the_program_beside_it_or_in_sbin(tmp_path):
    (tmp_path / "bin").mkdir()
    helper = shutil.copy(BINARY, tmp_path / "bin")
    command = [helper, "--timeout", "5", "restart", "-n", "--", "restart", "a b"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert "rdma-stack-restart, which is missing" in result.stderr

    for directory in "sbin", "bin":
        program = tmp_path / directory / "rdma-stack-restart"
        program.parent.mkdir(exist_ok=True)
        program.write_text(f'#!/bin/sh\nprintf "%s|" {directory} "$@"\nexit 3\n')
        program.chmod(0o755)
        result = subprocess.run(command, capture_output=True, text=True)
        assert (result.returncode, result.stdout) == (3, f"{directory}|--timeout|5|-n|--|restart|a b|")


def test_a_result_that_cannot_be_printed_is_a_failure(host):
    with open("/dev/full", "w") as full:
        assert subprocess.run([BINARY, "config", "--root", host.root], stdout=full).returncode == 1


def test_completion_offers_groups_and_obstacles(host):
    host.configure("[group compute]\nports = ib0")
    host.configure("[group storage]\nports = ib1", "rdma-stack.conf.d/a.conf")
    assert complete(f"rdma-stack --root {host.root} find active,@") == {"active,@compute", "active,@storage"}
    assert complete("rdma-stack restart --force=ssh,st") == {"ssh,storage"}
