"""audit with no FILE, against stand-ins for the programs of infiniband-diags."""
import json
import os
import shutil

import pytest

import fabrics

OWN_GUID = "0002:c903:0000:0020"  # node01 in the planted fabric


class Programs:
    def __init__(self, host, directory):
        self.host = host
        self.directory = directory
        directory.mkdir()

    def install(self, name, script):
        file = self.directory / name
        file.write_text(f'#!/bin/sh\nPATH=/usr/bin:/bin\necho "$*" >> "$0.calls"\n{script}\n')
        file.chmod(0o755)

    def answer(self, name, fabric):
        (self.directory / f"{name}.out").write_text(fabrics.dump(fabric, name))
        self.install(name, 'cat "$0.out"')

    def calls(self, name):
        return (self.directory / f"{name}.calls").read_text().splitlines()

    def audit(self, *arguments, code=1):
        return self.host.run("audit", *arguments, code=code, env={**os.environ, "PATH": str(self.directory)})

    def report(self, *arguments, code=1):
        return json.loads(self.audit("--json", *arguments, code=code).stdout)


@pytest.fixture
def programs(host, tmp_path):
    return Programs(host, tmp_path / "a bin; $x")


@pytest.fixture
def live(host, programs):
    host.add_device("mlx5_0", "node01 mlx5_0", guid=OWN_GUID)
    for name in ("saquery", "ibnetdiscover"):
        programs.answer(name, fabrics.planted())
    return programs


def small_fabric(*descriptions):
    fabric = fabrics.Fabric()
    _, leaf = fabric.switch("spine"), fabric.switch("leaf")
    for text in descriptions:
        fabric.adapter(text, leaf)
    return fabric


def verdicts(report):
    return [(row["description"], row["problem"], row["current_description"]) for row in report["adapters"]]


def test_both_views_are_joined_and_nothing_is_written(host, live):
    before = host.snapshot()
    assert fabrics.found_rows(live.report()) == fabrics.expected_rows(fabrics.planted(), "ibnetdiscover")
    assert live.calls("ibnetdiscover") == ["-C mlx5_0 -P 1"]
    assert live.calls("saquery") == ["-C mlx5_0 -P 1 --node-name-map /dev/null NodeRecord"]
    assert host.snapshot() == before


def test_the_managers_text_is_the_one_judged(live):
    live.answer("ibnetdiscover", small_fabric("node01 mlx5_0", "b", "c", ""))
    live.answer("saquery", small_fabric("node01 mlx5_0", "localhost", "old", "d", "unplugged"))
    assert verdicts(live.report()) == [("node01 mlx5_0", None, None), ("localhost", "placeholder", "b"),
                                       ("old", "stale", "c"), ("d", None, None), ("unplugged", None, None)]
    assert "the subnet manager is behind" in live.audit().stdout


def test_a_local_adapter_is_compared_with_sysfs(host, live):
    for name in ("saquery", "ibnetdiscover"):
        live.answer(name, small_fabric("node01 mlx5_0"))
    host.add_device("mlx5_1", "on another subnet", guid="0002:c903:0000:9990")
    host.set_text("mlx5_0", "node01\tmlx5_0\n")
    assert verdicts(live.report(code=0)) == [("node01 mlx5_0", None, None)]
    host.set_text("mlx5_0", "renamed mlx5_0")
    assert verdicts(live.report()) == [("node01 mlx5_0", "stale", "renamed mlx5_0")]


def test_adapters_that_the_manager_hides_are_still_audited(live):
    live.answer("ibnetdiscover", small_fabric("node01 mlx5_0", "localhost"))
    live.answer("saquery", small_fabric("node01 mlx5_0"))
    result = live.audit()
    assert result.stdout.startswith("1 of 2") and "did not list 1 of the adapters" in result.stderr


def test_without_a_manager_the_result_is_shown_and_is_not_clean(live):
    live.answer("ibnetdiscover", small_fabric("node01 mlx5_0"))
    live.install("saquery", "echo 'Query SA failed: Connection timed out' >&2; exit 110")
    result = live.audit()
    assert result.stdout.startswith("0 of 1") and "no subnet manager answers on mlx5_0:1" in result.stderr


def test_a_query_that_fails_during_the_walk_is_not_a_clean_result(live):
    for name in ("saquery", "ibnetdiscover"):
        live.answer(name, small_fabric("node01 mlx5_0"))
    live.install("ibnetdiscover", 'echo "something new" >&2; cat "$0.out"')
    assert 'may have missed nodes; it ended with "something new"' in live.audit(code=0).stderr
    live.install("ibnetdiscover", 'echo "query_smp.c:186; umad (0,1,7 Attr 0x11:0) bad status 110" >&2; cat "$0.out"')
    assert "Nodes may be missing" in live.audit().stdout


def test_an_smi_device_is_not_compared_with_the_fabric(host, live):
    smi = "sys/devices/pci0000:00/0000:01:00.0/infiniband/smi0"
    shutil.copytree(host.root / "sys/class/infiniband/mlx5_0", host.root / smi, symlinks=True)
    shutil.copytree(host.root / smi / "ports/1", host.root / smi / "ports/2")
    host.link("sys/class/infiniband/smi0", smi)
    host.set_text("smi0", "as it was at boot")
    assert fabrics.found_rows(live.report()) == fabrics.expected_rows(fabrics.planted(), "ibnetdiscover")


def test_the_cabling_goes_by_what_adapters_say_now_and_needs_the_walk(live):
    fabric = fabrics.rail_optimised()
    live.answer("ibnetdiscover", fabric)
    fabric.named("gpu003 mlx5_1").text = "localhost mlx5_1"
    live.answer("saquery", fabric)
    report = live.report("--cabling")
    assert (report["summary"]["problems"], report["cabling"]) == (1, [])
    live.answer("saquery", small_fabric("node01 mlx5_0"))
    live.install("ibnetdiscover", "exit 1")
    live.audit(code=0)
    assert "has no switch ports" in live.audit("--cabling", code=1).stderr


def test_half_a_walk_is_not_used(live):
    live.install("ibnetdiscover", 'head -n 20 "$0.out"; kill -KILL $$')
    result = live.audit("--json")
    assert "ibnetdiscover was ended by signal 9" in result.stderr
    assert fabrics.found_rows(json.loads(result.stdout)) == fabrics.expected_rows(fabrics.planted(), "saquery")


@pytest.mark.parametrize("script", ["exec sleep 600", "exec sleep 600 >&- 2>&-"])
def test_a_program_that_hangs_is_killed(live, script):
    live.install("saquery", f'echo $$ > "$0.pid"; {script}')
    assert "saquery timed out" in live.audit("--timeout", "2").stderr
    assert not os.path.exists(f"/proc/{(live.directory / 'saquery.pid').read_text().strip()}")


def test_the_port_is_an_active_infiniband_one_unless_chosen(host, live):
    host.write("sys/class/infiniband/mlx5_0/ports/1/state", "2: INIT\n")
    host.add_device("mlx5_1", link_layer="Ethernet")
    host.add_device("mlx5_2", ports=2)
    for selector in ([], ["--via", "mlx5_2:2"], ["--via", "mlx5_0"]):
        live.audit(*selector)
    assert live.calls("ibnetdiscover") == ["-C mlx5_2 -P 1", "-C mlx5_2 -P 2", "-C mlx5_0 -P 1"]
    assert "no InfiniBand port is up (mlx5_1:1 is roce)" in live.audit("--via", "mlx5_1").stderr
    assert "mlx5_9" in live.audit("--via", "mlx5_9").stderr


def test_a_function_that_manages_nvlink_is_asked_only_by_name(host, live):
    host.write("sys/devices/pci0000:00/0000:01:00.0/vpd", "SMDL=SW_MNG")
    host.add_device("mlx5_1")
    for selector in ([], ["--via", "infiniband"], ["--via", "mlx5_0"]):
        live.audit(*selector)
    assert live.calls("ibnetdiscover") == ["-C mlx5_1 -P 1", "-C mlx5_1 -P 1", "-C mlx5_0 -P 1"]
    host.write("sys/class/infiniband/mlx5_1/ports/1/state", "1: DOWN\n")
    assert "no InfiniBand port is up (mlx5_1:1 is down)" in live.audit().stderr


def test_what_is_missing_is_named(host, programs):
    def failure():
        result = programs.audit()
        assert result.stdout == ""
        return result.stderr

    assert "install infiniband-diags" in failure()
    for name in ("saquery", "ibnetdiscover"):
        programs.install(name, "echo \"ibwarn: mad_rpc_open_port: can't open UMAD port\" >&2; exit 255")
    assert "this host has no InfiniBand port" in failure()
    host.add_device("mlx5_0")
    assert "needs root" in failure()
    host.write("sys/class/infiniband/mlx5_0/ports/1/state", "1: DOWN\n")
    assert "mlx5_0:1 is down" in failure()
