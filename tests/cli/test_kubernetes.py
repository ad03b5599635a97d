"""The recipes in docs/kubernetes.md. The guest runs the plugin's command in a chroot."""
import json
import re

import pytest
from adapters import make_sample, set_port
from conftest import SOURCE
from test_expectations import COMPUTE, unplug
from test_fleets import recipe as fleet_recipe


def recipe(section, language):
    page = (SOURCE / "docs/kubernetes.md").read_text()
    return re.search(f"^## {section}\n.*?^```{language}\n(.*?)^```", page, re.S | re.M).group(1)


def test_the_kubelet_gets_the_gate_that_the_guest_runs():
    assert recipe("The gate before the kubelet", "text") == fleet_recipe("A gate for slurmd or Lustre", "ini")


@pytest.mark.parametrize("fault", [
    lambda host: unplug(host, "mlx5_3"),
    lambda host: set_port(host, "mlx5_3", state="2: INIT"),
    lambda host: set_port(host, "mlx5_3", rate="100 Gb/sec (1X NDR)"),
], ids=["lost", "no subnet manager", "one lane"])
def test_the_plugins_message_holds_a_whole_finding(host, fault):
    plugin = json.loads(recipe("node-problem-detector", "json"))
    rule, = plugin["rules"]
    assert rule["condition"] == plugin["conditions"][0]["type"]
    arguments = rule["args"][rule["args"].index("rdma-stack") + 1:]
    make_sample("hgx", host.root)
    host.configure(COMPUTE)
    assert host.run(*arguments).stdout == ""
    fault(host)
    message = host.run(*arguments, code=1).stdout[:plugin["pluginConfig"]["max_output_length"]]
    assert re.match(r"error: .*0000:5e:00\.0.*\[[a-z-]+\]\n", message)
