"""config FILE..., which a site's CI and Ansible run away from the node."""
import json

import pytest
from conftest import run

GOOD = "[group compute]\nmachine = DGX H100\nports = 18:00.0 40:00.0\nname = mlx5_rail%i\n[device a]\nmanage = no\n"


@pytest.fixture
def check(tmp_path):
    def check_texts(*texts, code=0, options=()):
        names = [f"source{number}" for number in range(len(texts))]
        for name, text in zip(names, texts):
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return run("config", *options, *names, code=code, cwd=tmp_path)
    return check_texts


def test_a_good_file_for_another_machine_gets_no_remark(check):
    result = check(GOOD)
    assert (result.stdout, result.stderr) == ("No errors found.\n", "")
    assert check(GOOD, options=["--quiet"]).stdout == ""


def test_the_hosts_own_files_are_not_read(check, host):
    host.configure("a typo")
    check(GOOD, options=["--root", host.root])


@pytest.mark.parametrize("text, error", [
    (GOOD.replace("name =", "rate ="), "source0:4: expected a rate"),
    (GOOD.replace("%i", ""), "source0:4: 0000:18:00.0 and 0000:40:00.0 would both be named mlx5_rail"),
    ("[group a]\nmachine = X*\nports = @a", "source0:3: group a contains itself"),
    (GOOD.encode("utf-16"), "source0:1: the file has NUL bytes"),
    ("#" * (1 << 21), "source0: larger than the limit"),
], ids=["value", "names", "loop", "UTF-16", "size"])
def test_a_mistake_is_refused_on_any_machine(check, text, error):
    result = check(text, code=2)
    assert error in result.stderr and result.stdout == ""
    assert error in json.loads(check(text, code=2, options=["--json"]).stdout)["errors"][0]


def test_a_file_that_is_missing_or_a_directory_is_refused(tmp_path):
    assert "No such file" in run("config", tmp_path / "absent.conf", code=2).stderr
    assert "Is a directory" in run("config", tmp_path, code=2).stderr


@pytest.mark.parametrize("text", ["[group all]\nports = @compute", "[group compute]\nrate = 400"])
def test_a_group_from_another_file_is_a_warning(check, text):
    assert check(text).stderr.startswith("rdma-stack: warning: source0:")
    assert check(GOOD, text).stderr == ""
