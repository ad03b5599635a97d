"""The recipes in docs/fleets.md, run as they are written."""
import os
import re
import subprocess

import pytest
from adapters import add_infiniband, add_roce, set_port
from conftest import BINARY, SOURCE, Host


def recipe(section, language="sh"):
    page = (SOURCE / "docs/fleets.md").read_text()
    return re.search(f"^## {section}\n.*?^```{language}\n(.*?)^```", page, re.S | re.M).group(1)


class Fleet:
    """node01 and node02 are healthy but unlike. node03 has no subnet manager."""

    def __init__(self, directory):
        self.directory = directory
        self.nodes = {name: Host(directory / name) for name in ["node01", "node02", "node03"]}
        for name, node in self.nodes.items():
            add_infiniband(node, "mlx5_0", "ib0")
            if name == "node02":
                add_roce(node, "mlx5_1", "eth0")
                set_port(node, "mlx5_1", state="1: DOWN")
            node.set_hostname(name)
            node.run("describe")
        set_port(self.nodes["node03"], "mlx5_0", state="2: INIT")
        self.add_program("rdma-stack", f'exec "{BINARY}" --root "{directory}/$SLURMD_NODENAME" "$@"')

    def add_program(self, name, text):
        program = self.directory / name
        program.write_text(f"#!/bin/sh\n{text}\n")
        program.chmod(0o755)

    def shell(self, script, *arguments, node=""):
        environment = dict(os.environ, PATH=f"{self.directory}:{os.environ['PATH']}", SLURMD_NODENAME=node)
        return subprocess.run(["sh", "-c", script, "sh", *arguments], env=environment, cwd=self.directory, text=True,
                              stdin=subprocess.DEVNULL, capture_output=True, timeout=120)


@pytest.fixture
def fleet(tmp_path):
    return Fleet(tmp_path)


@pytest.mark.tools
def test_clush_folds_the_healthy_nodes(fleet):
    without_ssh = recipe("clush").replace("rdma-stack", "--worker exec env SLURMD_NODENAME=%h rdma-stack")
    output = fleet.shell(without_ssh).stdout
    assert re.search(r"node\[01-02\] \(2\)\n-+\nNo problems found.\n", output)
    assert re.search(r"node03\n-+\nerror: .*\[port-init\]", output)


def test_slurm_drains_only_the_broken_node(fleet):
    fleet.add_program("scontrol", r'printf "%s\n" "$@"')
    fleet.nodes["node02"].configure("a typo")
    healthy = fleet.shell(recipe("Slurm"), node="node02")
    assert (healthy.returncode, healthy.stdout, healthy.stderr) == (0, "", "")
    assert re.fullmatch(r"update\nNodeName=node03\nState=DRAIN\nReason=error: mlx5_0:1: .*\[port-init\]\n",
                        fleet.shell(recipe("Slurm"), node="node03").stdout)


def test_nhc_gets_the_exit_code_that_it_expects(fleet):
    fleet.add_program("check_cmd_status", 'wanted=$4; shift 4; "$@"; [ $? = "$wanted" ]')
    fleet.nodes["node02"].configure("a typo")
    check = recipe("NHC", "text").split("||")[1]
    assert [fleet.shell(check, node=node).returncode for node in fleet.nodes] == [0, 0, 1]


@pytest.mark.tools
@pytest.mark.parametrize("node, errors", [("node01", 0), ("node03", 4)])
def test_the_metrics_pass_promtool(fleet, node, errors):
    fleet.nodes["node03"].configure("two\nerrors")
    add_infiniband(fleet.nodes["node03"], 'odd"\\\n', "ib1")
    set_port(fleet.nodes["node03"], 'odd"\\\n', state="2: INIT")
    script = recipe("Prometheus").replace(" ib0", " ib0 infiniband")
    assert fleet.shell(script, ".", node=node).returncode == 0
    metrics = (fleet.directory / "rdma-stack.prom").read_text()
    assert f'rdma_stack_findings{{severity="error"}} {errors}\n' in metrics
    assert ('rdma_stack_finding{id="config-invalid",severity="error",device="",port=""} 2\n' in metrics) == bool(errors)
    result = fleet.shell("promtool check metrics <rdma-stack.prom")
    assert (result.returncode, result.stderr) == (0, "")


def test_a_failed_run_keeps_the_last_metrics(fleet):
    fleet.shell(recipe("Prometheus"), ".", node="node03")
    assert fleet.shell(recipe("Prometheus"), ".", node="absent").returncode != 0
    metrics = (fleet.directory / "rdma-stack.prom").read_text()
    assert 'id="port-init",severity="error",device="mlx5_0",port="1"} 1' in metrics


@pytest.mark.tools
def test_the_alert_passes_promtool(fleet):
    (fleet.directory / "rules.yml").write_text(recipe("Prometheus", "yaml"))
    assert "1 rules found" in fleet.shell("promtool check rules rules.yml").stdout
