"""What ./dev package wrote to dist/, judged by the distros' own checkers."""
import re
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
VERSION = (SOURCE / "VERSION").read_text().strip()
PROGRAMS = ["usr/bin/rdma-stack", "usr/sbin/rdma-stack-restart"]


def built(pattern):
    [file] = (SOURCE / "dist").glob(pattern)
    return file


def output(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(params=["deb", "rpm"])
def tree(request, tmp_path):
    if request.param == "deb":
        output("dpkg-deb", "--extract", built("rdma-stack_*.deb"), tmp_path)
    else:
        with open(built(f"rdma-stack-{VERSION}-*_64.rpm")) as package:
            archive = subprocess.run(["rpm2archive", "-"], stdin=package, stdout=subprocess.PIPE, check=True).stdout
        subprocess.run(["tar", "-xzC", tmp_path], input=archive, check=True)
    return tmp_path


@pytest.fixture
def binary(tree):
    return tree / "usr/bin/rdma-stack"


def test_lintian_has_no_error_or_warning():
    output("lintian", "--fail-on", "error,warning", built("*.changes"))


def test_rpmlint_has_no_error():
    report = output("rpmlint", "--rpmlintrc", SOURCE / "rpm/rdma-stack.rpmlintrc", *(SOURCE / "dist").glob("*.rpm"))
    assert "2 packages and 0 specfiles checked; 0 errors" in report


def test_the_version_is_the_same_everywhere(binary):
    assert output(binary, "--version") == f"rdma-stack {VERSION}\n"
    assert output("dpkg-deb", "--field", built("rdma-stack_*.deb"), "Version").startswith(VERSION + "-")
    assert output("rpm", "--query", "--queryformat", "%{VERSION}", built("*.src.rpm")) == VERSION


def test_the_helper_is_small(binary):
    assert binary.stat().st_size <= 1.25 * 2**20


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_program_is_hardened(tree, program):
    elf = output("readelf", "--wide", "--segments", "--dynamic", "--dyn-syms", tree / program)
    for mark in ["Position-Independent Executable", "GNU_RELRO", "BIND_NOW", "__stack_chk_fail"]:
        assert mark in elf
    assert "RUNPATH" not in elf


@pytest.mark.parametrize("library, newest", [("LIBSYSTEMD", 239), ("LIBUDEV", 239), ("LIBKMOD", 25)])
def test_the_programs_need_nothing_newer_than_rhel_8_has(tree, library, newest):
    symbols = output("readelf", "--wide", "--dyn-syms", *(tree / program for program in PROGRAMS))
    imports = re.findall(rf" UND (\w+)@{library}_(\d+)", symbols)
    assert imports
    assert [name for name, version in imports if int(version) > newest] == []


# Each is in the table of settings of RHEL 8's systemd, load-fragment-gperf.gperf.m4. Look there before adding one.
KNOWN_TO_SYSTEMD_239 = """
    After Before CapabilityBoundingSet ConditionVirtualization Conflicts DefaultDependencies Description DevicePolicy
    Documentation Environment ExecReload ExecStart ExecStop ExecStopPost IgnoreOnIsolate KillMode LockPersonality
    MemoryDenyWriteExecute NoNewPrivileges PathExists ProtectControlGroups ProtectHome ProtectSystem ReadWritePaths
    RemainAfterExit Restart RestartSec RestrictAddressFamilies RestrictNamespaces RestrictRealtime RestrictSUIDSGID
    RuntimeDirectory StartLimitBurst StartLimitIntervalSec SystemCallArchitectures SystemCallErrorNumber
    SystemCallFilter TimeoutStartSec TimeoutStopSec Type WantedBy Wants
    AccuracySec LogLevelMax NotifyAccess OnActiveSec OnUnitActiveSec SyslogIdentifier SyslogLevel
""".split()


def test_the_units_use_only_what_rhel_8_knows(tree):
    files = [*tree.rglob("*.service"), *tree.rglob("*.path"), *tree.rglob("*.timer"), *tree.rglob("*.service.d/*")]
    settings = {setting for file in files for setting in re.findall(r"^(\w+)=(.*)", file.read_text(), re.M)}
    assert {key for key, _ in settings} - set(KNOWN_TO_SYSTEMD_239) == set()
    assert {value for key, value in settings if key == "Type"} == {"notify", "oneshot"}


def test_the_site_has_a_place_for_hooks_and_a_dracut_module(tree):
    assert (tree / "etc/rdma/rdma-stack.hooks.d").is_dir()
    assert (tree / "usr/lib/dracut/modules.d/50rdma-stack/module-setup.sh").is_file()


def test_sos_finds_our_file_in_a_directory_that_it_trusts(tree):
    assert (tree / "etc/sos/extras.d/rdma-stack").read_text() == (SOURCE / "data/sos-extras").read_text()
    assert (tree / "etc/sos/extras.d").stat().st_mode & 0o022 == 0


def test_every_link_in_the_installed_guides_leads_to_a_file(tree):
    links = [guide.parent / target for guide in (tree / "usr/share/doc").rglob("*.md")
             for target in re.findall(r"\]\(([^):#]+)[)#]", guide.read_text())]
    assert links
    assert [link for link in links if not link.exists()] == []


def test_an_install_rebuilds_no_initramfs(tmp_path):
    output("dpkg-deb", "--control", built("rdma-stack_*.deb"), tmp_path / "control")
    scripts = [file.read_text() for file in (tmp_path / "control").iterdir() if file.name != "md5sums"]
    scripts.append(output("rpm", "--query", "--scripts", "--triggers", built(f"rdma-stack-{VERSION}-*_64.rpm")))
    assert re.findall("update-initramfs|dracut", "".join(scripts)) == []


def test_the_distros_flags_bring_no_compiler_warning():
    log = (SOURCE / "build-package/deb.log").read_text()
    assert "-D_FORTIFY_SOURCE" in log
    assert re.findall(r".*: warning: .*\[-W.*", log) == []
