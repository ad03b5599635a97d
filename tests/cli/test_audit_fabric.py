"""audit against the real infiniband-diags and OpenSM, on a fabric that ibsim simulates."""
import contextlib
import json
import os
import re
import shlex
import subprocess

import pytest

import fabrics
from conftest import BINARY, Host, eventually

pytestmark = pytest.mark.fabric

PLANTED = fabrics.planted()
OWN = PLANTED.host_adapters()[0]


class Simulation:
    """ibsim listens on abstract sockets, so a network namespace keeps it apart from everything else."""

    def __init__(self, directory, stack, commands="", fabric=PLANTED):
        self.directory, self.stack = directory, stack
        own = fabric.host_adapters()[0]
        self.environment = {
            **os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin", "SIM_HOST": own.id.strip('"'),
            "OSM_CACHE_DIR": str(directory), "OSM_TMP_DIR": str(directory)}
        (directory / "net").write_text(fabrics.dump(fabric, "ibnetdiscover") + commands)
        ibsim = self.start("ibsim", "unshare", "--map-root-user", "--net", "stdbuf", "-oL", "ibsim", "-s", "-n", "net")
        self.wait_for("ibsim", ibsim, "simulator ready")
        self.inside = ["nsenter", f"--target={ibsim.pid}", "--user", "--net", "--preserve-credentials"]

        # Only the programs get the simulator's library: a sanitizer build would refuse to start behind it.
        (directory / "bin").mkdir()
        for name in ("saquery", "ibnetdiscover"):
            wrapper = directory / "bin" / name
            wrapper.write_text(f'#!/bin/sh\nPATH={shlex.quote(self.environment["PATH"])}\n'
                               f'exec ibsim-run {name} "$@"\n')
            wrapper.chmod(0o755)
        self.host = Host(directory / "root")
        self.host.add_device("ibsim0", own.text, guid=f"{own.guid:#x}")

    def start(self, name, *command):
        with open(self.directory / f"{name}.log", "w") as log:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self.directory,
                                       env=self.environment)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def wait_for(self, name, process, text):
        log = self.directory / f"{name}.log"
        eventually(lambda: text in log.read_text() or process.poll() is not None, 120)
        assert process.poll() is None, log.read_text()

    def start_manager(self):
        opensm = self.start("opensm", *self.inside, "ibsim-run", "opensm",
                            "--config", "/dev/null", "-d2", "-f", "stdout")
        self.wait_for("opensm", opensm, "SUBNET UP")

    def run(self, *command):
        return subprocess.run([*self.inside, *map(str, command)], capture_output=True, text=True, timeout=300,
                              cwd=self.directory, env=self.environment)

    def output_of(self, command):
        result = self.run("ibsim-run", *shlex.split(command))
        assert result.returncode == 0, result.stderr
        return result.stdout

    def saved(self, program):
        if program != "saquery":
            return self.output_of(program)
        # ibsim cuts a table to its first record.
        lids = sorted({line.split()[1] for line in self.output_of("ibnetdiscover -p").splitlines()})
        return "".join(self.output_of(f"saquery NodeRecord {lid}") for lid in lids)

    def live_audit(self, *options):
        result = self.run("env", f"PATH={self.directory / 'bin'}", BINARY, "--root", self.host.root, "audit", "--json",
                          *options)
        assert result.returncode == 1, result.stderr
        return json.loads(result.stdout), result.stderr


@pytest.fixture(scope="module")
def managed(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        simulation = Simulation(tmp_path_factory.mktemp("fabric"), stack)
        simulation.start_manager()
        yield simulation


def test_the_live_audit_finds_the_planted_faults(managed):
    report, messages = managed.live_audit()
    assert fabrics.found_rows(report) == fabrics.expected_rows(PLANTED, "ibnetdiscover")
    assert (report["formats"], messages) == (["ibnetdiscover", "saquery"], "")


def test_a_local_name_that_the_manager_lacks_is_stale(managed):
    managed.host.set_text("ibsim0", "renamed ibsim0")
    report, _ = managed.live_audit()
    managed.host.set_text("ibsim0", OWN.text)
    assert [(row["description"], row["current_description"]) for row in report["adapters"]
            if row["problem"] == "stale"] == [(OWN.text, "renamed ibsim0")]


@pytest.mark.parametrize("program, like", [(program, program) for program in fabrics.WRITERS] + [
    ("ibnetdiscover --grouping --full --show", "ibnetdiscover"), ("ibnetdiscover --list", "ibnodes"),
    ("iblinkinfo --additional", "iblinkinfo")])
def test_saved_output_gives_the_same(managed, program, like):
    report = managed.host.json("audit", "-", input=managed.saved(program), code=1)
    assert fabrics.found_rows(report) == fabrics.expected_rows(PLANTED, like)
    assert report["unreadable_lines"] == []
    assert report["summary"]["aggregation_nodes"] == 1


@pytest.mark.parametrize("program", fabrics.WRITERS)
def test_the_made_up_dumps_have_the_real_programs_lines(managed, program):
    def shapes(text):
        lines = [re.sub(r" \(Could be.*", " ( )", line) for line in text.splitlines() if not line.startswith("#")]
        return sorted(re.sub(r" *\d+", "0", line) for line in lines)

    assert shapes(fabrics.dump(PLANTED, program)) == shapes(managed.saved(program))


def test_an_adapter_that_does_not_answer_is_missed_and_that_is_said(tmp_path):
    silent = PLANTED.host_adapters()[1]
    with contextlib.ExitStack() as stack:
        simulation = Simulation(tmp_path, stack, f"\ndo Error {silent.id}[1] 100\n")
        for program in ("ibnetdiscover", "ibhosts", "iblinkinfo"):
            result = simulation.run("ibsim-run", program)
            report = simulation.host.json("audit", "-", input=result.stderr + result.stdout, code=1)
            assert (report["summary"]["adapters"], report["failed_queries"]) == (13, [1]), result.stderr


def test_a_swap_and_a_narrow_link_are_found_live_and_in_what_the_programs_print(tmp_path):
    fabric = fabrics.rail_optimised(hosts=4, rails=2)
    for adapter in fabric.host_adapters():
        adapter.rate = (1 if adapter.text == "gpu002 mlx5_1" else 4, "QDR")
    fabric.swap(fabric.named("gpu003 mlx5_0"), fabric.named("gpu003 mlx5_1"))
    with contextlib.ExitStack() as stack:
        simulation = Simulation(tmp_path, stack, fabric=fabric)
        simulation.start_manager()
        reports = [simulation.live_audit("--cabling")[0]] + [
            simulation.host.json("audit", "--cabling", "-", input=simulation.saved(program), code=1)
            for program in fabrics.WITH_SWITCHES]
    for report in reports:
        assert report["summary"]["problems"] == 0
        assert [(row["host"], row["message"]) for row in report["cabling"]] == [
            ("gpu002", "reseat or replace the cable of mlx5_1 (leaf1 port 2): it runs at 1X QDR, and most at 4X QDR"),
            *[("gpu003", "swap the cables of mlx5_0 (leaf1 port 3) and mlx5_1 (leaf0 port 3)")] * 2]


def test_a_host_list_with_the_links_of_one_switch_counts_each_node_once(managed):
    log = managed.output_of("ibnodes") + managed.output_of("iblinkinfo -D 0,1")
    report = managed.host.json("audit", "-", input=log, code=1)
    assert [row[:3] for row in fabrics.found_rows(report)] == [
        row[:3] for row in fabrics.expected_rows(PLANTED, "ibnodes")]
    assert (report["summary"]["switches"], report["adapters"][0]["switch_port"]) == (2, 2)


def test_a_fabric_without_a_manager_is_named_as_such(tmp_path):
    with contextlib.ExitStack() as stack:
        report, messages = Simulation(tmp_path, stack).live_audit()
    assert "no subnet manager answers on ibsim0:1" in messages
    assert fabrics.found_rows(report) == fabrics.expected_rows(PLANTED, "ibnetdiscover")
