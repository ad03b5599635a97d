"""What ./dev package wrote to dist/, judged by the distros' own checkers."""
import re
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
VERSION = (SOURCE / "VERSION").read_text().strip()


def built(pattern):
    [file] = (SOURCE / "dist").glob(pattern)
    return file


def output(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(params=["deb", "rpm"])
def binary(request, tmp_path):
    if request.param == "deb":
        output("dpkg-deb", "--extract", built("rdma-stack_*.deb"), tmp_path)
    else:
        with open(built(f"rdma-stack-{VERSION}-*_64.rpm")) as package:
            archive = subprocess.run(["rpm2archive", "-"], stdin=package, stdout=subprocess.PIPE, check=True).stdout
        subprocess.run(["tar", "-xzC", tmp_path], input=archive, check=True)
    return tmp_path / "usr/bin/rdma-stack"


def test_lintian_has_no_error_or_warning():
    output("lintian", "--fail-on", "error,warning", built("*.changes"))


def test_rpmlint_has_no_error():
    report = output("rpmlint", "--rpmlintrc", SOURCE / "rpm/rdma-stack.rpmlintrc", *(SOURCE / "dist").glob("*.rpm"))
    assert "2 packages and 0 specfiles checked; 0 errors" in report


def test_the_version_is_the_same_everywhere(binary):
    assert output(binary, "--version") == f"rdma-stack {VERSION}\n"
    assert output("dpkg-deb", "--field", built("rdma-stack_*.deb"), "Version").startswith(VERSION + "-")
    assert output("rpm", "--query", "--queryformat", "%{VERSION}", built("*.src.rpm")) == VERSION


def test_the_binary_is_hardened(binary):
    elf = output("readelf", "--wide", "--segments", "--dynamic", "--dyn-syms", binary)
    for mark in ["Position-Independent Executable", "GNU_RELRO", "BIND_NOW", "__stack_chk_fail"]:
        assert mark in elf
    assert "RUNPATH" not in elf


def test_the_distros_flags_bring_no_compiler_warning():
    log = (SOURCE / "build-package/deb.log").read_text()
    assert "-D_FORTIFY_SOURCE" in log
    assert re.findall(r".*: warning: .*\[-W.*", log) == []
