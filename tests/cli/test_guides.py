"""Each command in the README, the guides and --help is run here or by another test, or is marked as not run."""
import os
import re
import shutil
import subprocess

import pytest
from conftest import BINARY, SOURCE, run
from guide_host import GuideHost
from test_manuals import COMMANDS

PAGES = {str(page.relative_to(SOURCE)): page.read_text()
         for page in [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*.md"))]}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)
NEEDS_THE_REAL_THING = re.compile(r"# needs (real hardware|a real .* host)")

# These would change this machine. Each is run by the file beside it, which must have the text that follows.
BUILD_INITRAMFS = "tests/guest/boot/build-initramfs"
RUN_ELSEWHERE = {
    "sudo apt-get install ./dist/rdma-stack_*.deb": ("tests/guest/scenarios/package-deb.sh", "apt-get install"),
    "cmake -B build": ("tools/package", "cmake -B build"),
    "cmake --build build --parallel": ("tools/package", "cmake --build build --parallel"),
    "sudo cmake --install build": ("tools/package", "cmake --install build"),
    "sudo /usr/local/libexec/rdma-stack/copy-ndd-format":
        ("tests/guest/scenarios/package-image.sh", "/libexec/rdma-stack/copy-ndd-format"),
    "sudo /usr/local/libexec/rdma-stack/take-over":
        ("tests/guest/scenarios/package-source.sh", "/usr/local/libexec/rdma-stack/take-over"),
    """echo 'add_dracutmodules+=" rdma-stack "' >/etc/dracut.conf.d/rdma-stack.conf""":
        (BUILD_INITRAMFS, """echo 'add_dracutmodules+=" rdma-stack "' >/etc/dracut.conf.d/rdma-stack.conf"""),
    'dracut --force --no-hostonly "/boot/initramfs-$release.img" "$release"':
        (BUILD_INITRAMFS, "dracut --quiet --force --no-hostonly"),
    "echo RDMA_STACK=y >/etc/initramfs-tools/conf.d/rdma-stack":
        (BUILD_INITRAMFS, r"'RDMA_STACK=y\r\n' >/etc/initramfs-tools/conf.d/rdma-stack"),
    'mkinitramfs -o "/boot/initrd.img-$release" "$release"': (BUILD_INITRAMFS, 'mkinitramfs -c zstd -l 1 -o'),
    "tests/guest/run --verbose 'lease-*'": ("dev", "tests/guest/run --verbose"),
}

# What the text before a command says has gone wrong, and the exit code that follows.
FAULTS = {
    ("README.md", "rdma-stack check @compute"): (GuideHost.lose_a_rail, 1),
    ("docs/restart.md", "sudo rdma-stack restart --dry-run mlx5_rail0"): (GuideHost.start_a_job, 3),
    ("docs/settings.md", "sudo rdma-stack apply --quiet mlx5_2"): (GuideHost.rename_under_a_job, 3),
    ("docs/audit.md", "rdma-stack audit topology.txt"): (GuideHost.save_a_dump_with_an_unnamed_adapter, 1),
    ("docs/audit.md", "rdma-stack audit --cabling rails.txt"): (GuideHost.save_a_dump_with_bad_cabling, 1),
}


def is_run_as_a_recipe(page, block):
    """By the page's own tests, such as test_fleets.py, or by a scenario of the guest."""
    heading = re.findall(r"^## (.*)", PAGES[page][:block.start()], re.M)[-1:]
    arguments = '", "'.join(heading + ([] if block[1] == "sh" else [block[1]]))
    guide = (SOURCE / page).stem
    calls = {SOURCE / f"tests/cli/test_{guide}.py": f'recipe("{arguments}")',
             SOURCE / f"tests/guest/scenarios/site-{guide}.sh": f"recipe {guide} '{''.join(heading)}' {block[1]}"}
    return any(file.exists() and call in file.read_text() for file, call in calls.items())


def blocks(*languages):
    return [(page, block[2]) for page, text in PAGES.items() for block in BLOCK.finditer(text)
            if block[1] in languages and not is_run_as_a_recipe(page, block)]


def without_comment(line):
    return line.split("  #")[0].strip()


def documented_commands():
    """Each with its page, and with its output where that is shown. In running text, only ours are recognised."""
    for page, block in blocks("sh"):
        yield from ((page, without_comment(line), None) for line in block.splitlines()
                    if not NEEDS_THE_REAL_THING.search(line))
    for page, block in blocks("console"):
        yield from ((page, *shown) for shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M))
    for page, text in PAGES.items():
        for span in sorted(set(re.findall(r"`([^`]+)`", BLOCK.sub("", text)))):
            if span.startswith(("rdma-stack ", "./dev ")):
                yield page, " ".join(span.split()), None


DOCUMENTED = list(documented_commands())
OF_DEV = sorted({command for _, command, _ in DOCUMENTED if command.startswith("./dev ")})
RUN_HERE = [pytest.param(page, command, output, id=f"{page}: {command}") for page, command, output in DOCUMENTED
            if command not in OF_DEV and command not in RUN_ELSEWHERE]


@pytest.fixture
def node(tmp_path):
    return GuideHost(tmp_path)


def test_every_block_is_of_a_kind_that_is_tested():
    languages = {block[1] for text in PAGES.values() for block in BLOCK.finditer(text)}
    assert blocks(*(languages - {"", "sh", "console", "ini"})) == []
    assert {page for page, _ in blocks("")} <= {"docs/architecture.md"}  # its diagram


@pytest.mark.parametrize("page, command, output", RUN_HERE)
def test_the_command_does_what_the_page_says(node, page, command, output):
    assert re.search(r"(^|\| )(sudo )?rdma-stack ", command), "no test runs it, and it is not marked"
    [declaration] = [block for where, block in blocks("ini") if where == "README.md"]
    node.configure(declaration)
    fault, code = FAULTS.get((page, command), (lambda node: None, 0))
    fault(node)
    result = node.shell(command)
    assert result.returncode == code, result.stdout
    assert output in (None, result.stdout)


@pytest.mark.parametrize("command", RUN_ELSEWHERE)
def test_a_command_that_changes_the_machine_is_run_elsewhere(command):
    file, text = RUN_ELSEWHERE[command]
    assert command in [command for _, command, _ in DOCUMENTED]
    assert text in (SOURCE / file).read_text()


def test_the_guest_runs_each_form_of_the_restart():
    """Under --root, a restart stops at its plan."""
    scenarios = "".join(file.read_text() for file in (SOURCE / "tests/guest/scenarios").glob("restart-*.sh"))
    options = {option for _, command, _ in DOCUMENTED if "rdma-stack restart" in command
               for option in re.findall(r"--scope=\w+|--[a-z-]+=?", command)}
    assert options
    assert [option for option in options if not re.search(f"rdma-stack.restart .*{option}", scenarios)] == []


@pytest.mark.parametrize("command", OF_DEV)
def test_dev_has_the_stage(command):
    """These are the test runs themselves."""
    usage = subprocess.run([SOURCE / "dev", "--help"], capture_output=True, text=True, check=True).stdout
    stages = re.findall(r"^  ([a-z]+(?: [a-z-][a-z0-9-]*)?) ", usage, re.M)
    stage = " ".join(word for word in command.split()[1:] if re.fullmatch(r"[a-z0-9-]+", word))
    benchmarks = [f"bench {file.name}" for file in (SOURCE / "tests/bench").iterdir()]
    scenarios = [f"guest --release {file.stem}" for file in (SOURCE / "tests/guest/scenarios").iterdir()]
    assert stage in [*stages, *benchmarks, "guest --release", *scenarios]


def test_dev_try_shows_both_hosts(tmp_path):
    """In a copy of the checkout that installs and compiles nothing."""
    shutil.copy(SOURCE / "dev", tmp_path)
    for directory in ["tools", "data"]:
        shutil.copytree(SOURCE / directory, tmp_path / directory, symlinks=True)
    (tmp_path / "tools/dependencies.sh").write_text("need() { :; }\ncmake() { :; }\n")
    (tmp_path / "build").mkdir()
    os.symlink(os.path.abspath(BINARY), tmp_path / "build/rdma-stack")
    tour = subprocess.run([tmp_path / "dev", "try"], capture_output=True, text=True, check=True).stdout
    assert re.search(r"waiting .*ours +node07 mlx5_0.*\[expected-port\]", tour, re.S)


@pytest.mark.parametrize("page, text", blocks("ini"), ids=[page for page, _ in blocks("ini")])
def test_the_configuration_loads(node, page, text):
    node.configure(text)
    result = node.json("config")
    assert (result["errors"], result["warnings"]) == ([], [])
    assert set(re.findall(r"^([a-z-]+) = ", text, re.M)) == {
        setting["key"] for setting in result["settings"] if "rdma-stack.conf" in setting["origin"]}


@pytest.mark.parametrize("command", COMMANDS)
def test_the_examples_in_the_help_work(node, command):
    examples = re.findall(rf"^  (rdma-stack {command} .*)", run(command, "--help").stdout, re.M)
    assert examples
    for example in map(without_comment, examples):
        # The watcher never returns, so its arguments are only parsed.
        result = node.shell(example + (" --version" if command == "watch" else ""))
        assert result.returncode == 0, (example, result.stdout)


def test_every_link_leads_somewhere():
    for page, text in PAGES.items():
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = (SOURCE / page).parent / path if path else SOURCE / page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (page, anchor)
