"""The recipes in docs/fleets.md, run as they are written."""
import os
import re
import subprocess

import pytest
from adapters import add_infiniband, add_roce, make_sample, remove, set_port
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


@pytest.fixture
def gpu_node(fleet):
    """Eight rails, in a group that the first recipe made."""
    node = Host(fleet.directory / "gpu01")
    node.gpus = make_sample("hgx", node.root).gpus
    assert fleet.shell(recipe("Groups"), node="gpu01").returncode == 0
    node.configure((fleet.directory / "groups.conf").read_text().replace("infiniband400", "compute"))
    return node


@pytest.mark.tools
def test_clush_folds_the_healthy_nodes(fleet):
    without_ssh = recipe("clush").replace("rdma-stack", "--worker exec env SLURMD_NODENAME=%h rdma-stack")
    output = fleet.shell(without_ssh).stdout
    assert re.search(r"node\[01-02\] \(2\)\n-+\nNo problems found.\n", output)
    assert re.search(r"node03\n-+\nerror: .*\[port-init\]", output)


def run_health_check(fleet, node, reason="none"):
    """With no variable at all, as slurmd runs it when it starts. Returns the arguments of scontrol."""
    fleet.add_program("rdma-stack", f'exec "{BINARY}" --root "{fleet.directory}/{node}" "$@"')
    fleet.add_program("hostname", f"echo {node}")
    fleet.add_program("sinfo", f"echo '{reason}'" if reason else "exit 1")
    fleet.add_program("scontrol", r'printf "%s\n" "$@"')
    script = recipe("Slurm").replace("PATH=/usr/local/sbin:", f"PATH={fleet.directory}:")
    assert script != recipe("Slurm")
    result = subprocess.run(["/bin/sh", "-c", script], env={}, text=True, capture_output=True, timeout=120)
    assert (result.returncode, result.stderr) == (0 if reason else 1, "")
    return result.stdout.splitlines()


def test_slurm_leaves_a_healthy_node_alone(fleet):
    fleet.nodes["node02"].configure("a typo")
    assert run_health_check(fleet, "node02") == []


def test_slurm_resumes_a_node_that_booted_before_its_subnet_manager(fleet):
    *arguments, reason = run_health_check(fleet, "node03")
    assert arguments == ["update", "NodeName=node03", "State=DRAIN"]
    assert re.fullmatch(r"Reason=rdma-stack: error: mlx5_0:1: .*\[port-init\]", reason)
    set_port(fleet.nodes["node03"], "mlx5_0", state="4: ACTIVE")
    assert run_health_check(fleet, "node03", reason.removeprefix("Reason=")) == [
        "update", "NodeName=node03", "State=RESUME"]


@pytest.mark.parametrize("node", ["node01", "node03"])
def test_slurm_keeps_an_admins_reason(fleet, node):
    assert run_health_check(fleet, node, "a new fan") == []
    assert run_health_check(fleet, node, reason=None) == []  # sinfo fails, so there may be one


@pytest.mark.parametrize("fault, reason", [
    (lambda node: remove(node, "sys/class/infiniband/mlx5_2"), "0000:4f:00.0"),
    (lambda node: set_port(node, "mlx5_2", rate="100 Gb/sec (1X NDR)"), "mlx5_2:1"),
    (lambda node: [set_port(node, f"mlx5_{rail}", rate="200 Gb/sec (4X HDR)") for rail in range(8)], "[expected-rate]"),
    (lambda node: (node.configure(""), set_port(node, "mlx5_2", rate="100 Gb/sec (1X NDR)")), "[link-1x]"),
    (lambda node: node.configure("[group compute]\nrate = fast", "rdma-stack.conf.d/typo.conf"), "typo.conf:2"),
    (lambda node: node.write("sys/class/dmi/id/product_name", "New Board\n"), "group compute does not apply"),
], ids=["lost", "one lane", "all slow", "one lane and no group", "bad group", "new board"])
def test_slurm_drains_a_degraded_node_with_a_short_reason(fleet, gpu_node, fault, reason):
    assert run_health_check(fleet, "gpu01") == []
    fault(gpu_node)
    line, = run_health_check(fleet, "gpu01")[3:]
    assert reason in line and len(line) <= len("Reason=") + 200


def test_the_guest_runs_the_gate_as_it_is_written():
    assert recipe("A gate for slurmd or Lustre", "ini") in (SOURCE / "tests/guest/scenarios/groups-gate.sh").read_text()


def test_a_job_gets_all_of_its_group_or_does_not_start(fleet, gpu_node):
    rails = ",".join(f"mlx5_{rail}:1" for rail in range(8))
    job = [recipe("NCCL and UCX"), "sh", "-c", "env | grep -E '^(NCCL|UCX)_' | sort"]
    assert fleet.shell(*job, node="gpu01").stdout == f"NCCL_IB_HCA=={rails}\nUCX_NET_DEVICES={rails}\n"
    set_port(gpu_node, "mlx5_2", state="1: DOWN")
    result = fleet.shell(*job, node="gpu01")
    assert (result.returncode, result.stdout) == (1, "") and "0000:4f:00.0" in result.stderr


@pytest.mark.parametrize("visible, rails", [
    ("", range(8)), ("4,5,6,7", [4, 5, 6, 7]), ("GPU-uuid6,GPU-uuid1", [6, 1, 6]), ("5", [5, 5]),
])
def test_each_rank_gets_the_port_beside_its_gpu(fleet, gpu_node, visible, rails):
    addresses = " ".join("0000" + gpu.upper() for gpu in gpu_node.gpus)
    fleet.add_program("nvidia-smi", f'index=${{4#GPU-uuid}}; set -- {addresses}; shift "$index"; echo "$1"')
    for rank, rail in enumerate(rails):
        script = f"SLURM_LOCALID={rank} CUDA_VISIBLE_DEVICES={visible}\n" + recipe("One port for each rank")
        assert fleet.shell(script, "printenv", "UCX_NET_DEVICES", node="gpu01").stdout == f"mlx5_{rail}:1\n"


def test_the_tour_catches_the_lost_rail(tmp_path):
    for _ in range(2):
        tour = subprocess.run([SOURCE / "tools/try-gpu-node", BINARY, tmp_path / "node"], capture_output=True,
                              text=True, check=True).stdout
    assert re.search(r"No problems found.*mlx5_4:1 PIX.*0000:4f:00.0[^\n]*\[expected-port\]", tour, re.S)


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
    assert fleet.shell(recipe("Prometheus"), ".", node=node).returncode == 0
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
def test_the_alerts_pass_promtool_and_name_the_lost_rail(fleet, gpu_node):
    remove(gpu_node, "sys/class/infiniband/mlx5_2")
    fleet.shell(recipe("Prometheus"), ".", node="gpu01")
    metrics = (fleet.directory / "rdma-stack.prom").read_text()
    assert re.findall(r"^rdma_stack_group_entry_ok(.*) 0$", metrics, re.M) == [
        '{group="compute",entry="2",selector="0000:4f:00.0"}']
    (fleet.directory / "rules.yml").write_text(recipe("Prometheus", "yaml"))
    assert "2 rules found" in fleet.shell("promtool check rules rules.yml").stdout
