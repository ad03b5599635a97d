"""What apply refuses to do to a device in use, as far as files can show it. The guest shows the rest."""
import json

import pytest
from adapters import add_roce, put, remove

TOS = "sys/kernel/config/rdma_cm/mlx5_0/ports/1/default_roce_tos"
RENAME = "[device 0000:3b:00.0]\nname = mlx5_rail0\n"


def add_verbs_file(host, file, device, pci):
    put(host, f"sys/class/infiniband_verbs/{file}", ibdev=device)
    host.link(f"sys/class/infiniband_verbs/{file}/device", f"sys/devices/pci0000:00/{pci}")


def start(host, pid, file, command="lmp", unit="job.scope"):
    put(host, f"proc/{pid}", comm=command, status="Uid:\t1000", cgroup=f"0::/system.slice/{unit}")
    (host.root / f"proc/{pid}/fd").mkdir()
    (host.root / f"proc/{pid}/fd/3").symlink_to(f"/dev/infiniband/{file}")


@pytest.fixture
def node(host):
    for number, pci in enumerate(["0000:3b:00.0", "0000:86:00.0"]):
        add_roce(host, f"mlx5_{number}", f"eth{number}", pci=pci)
        add_verbs_file(host, f"uverbs{number + 4}", f"mlx5_{number}", pci)
    host.write(TOS, "0\n")
    return host


def outcomes(result):
    return [(each["device"], each["wanted"], each["outcome"]) for each in result["settings"]]


def test_a_new_name_is_refused_and_the_rest_is_set(node):
    start(node, 70, "uverbs4", command="lmp\x1b[2J")
    node.configure(RENAME + "roce-tos = 106")
    result = node.json("apply", code=3)
    assert outcomes(result) == [("mlx5_0", "mlx5_rail0", "refused"), ("mlx5_0", "106", "set")]
    assert result["obstacles"] == [{
        "id": "process", "message": "pid 70 (lmp\\x1b[2J, user 1000, unit job.scope) holds uverbs4 on mlx5_0",
        "advice": "wait for it to finish, or end it; or add --force", "forceable": True}]
    assert (node.root / TOS).read_text().strip() == "106"
    assert node.json("apply", code=3)["changed"] is False


def test_check_says_why_until_the_declaration_changes(node):
    def advice():
        return [each["advice"] for each in node.json("check", code=1)["findings"] if each["id"] == "setting-drift"]

    start(node, 70, "uverbs4")
    start(node, 71, "uverbs4")
    node.configure(RENAME)
    node.run("apply", code=3)
    assert "in use by pid 70 (lmp) and 1 more" in advice()[0]
    node.configure(RENAME.replace("rail0", "rail1"))
    assert "pid 70" not in advice()[0]


def test_a_dry_run_is_refused_too_and_plans_no_description_for_the_new_name(node):
    start(node, 70, "uverbs4")
    node.configure(RENAME)
    before = node.snapshot()
    result = node.run("apply", "--dry-run", code=3)
    assert "pid 70 (lmp, user 1000, unit job.scope) holds uverbs4 on mlx5_0 [process]" in result.stderr
    assert result.stdout == ""
    assert node.snapshot() == before


def test_force_goes_on_and_leaves_overrides_alone(node):
    start(node, 70, "uverbs4")
    node.run("describe")
    node.set_text("mlx5_1", "set by hand")
    node.configure(RENAME)
    result = node.json("apply", "--force")
    assert (outcomes(result), result["obstacles"]) == ([("mlx5_0", "mlx5_rail0", "planned")], [])
    assert node.text("mlx5_1").strip() == "set by hand"


@pytest.mark.parametrize("file, unit", [("uverbs5", "job.scope"), ("uverbs4", "ibacm.service"),
                                        ("uverbs4", "exporter.service"), ("uverbs9", "pod.scope")])
def test_who_is_no_user(node, file, unit):
    # From mid-2026 on, Linux lets a pod's device have the name of one of the host's.
    node.bind("0000:3b:00.2", "mlx5_core")
    add_verbs_file(node, "uverbs9", "mlx5_0", "0000:3b:00.2")
    start(node, 70, file, unit=unit)
    node.configure(RENAME + "[restart]\nservices = exporter")
    assert outcomes(node.json("apply")) == [("mlx5_0", "mlx5_rail0", "planned")]


def test_storage_is_a_user(node):
    put(node, "sys/class/scsi_host/host3", local_ib_device="mlx5_0")
    node.configure(RENAME)
    assert [(each["id"], each["message"]) for each in node.json("apply", code=3)["obstacles"]] == [
        ("kernel-user", "the kernel module ib_srp is using mlx5_0")]


@pytest.mark.parametrize("other, refused", [("", ["mlx5_0"]),
                                            ("[device 0000:86:00.0]\nname = mlx5_0", ["mlx5_0", "mlx5_1"])])
def test_a_device_in_use_does_not_make_room(node, other, refused):
    start(node, 70, "uverbs5")
    node.configure("[device 0000:3b:00.0]\nname = mlx5_1\n" + other)
    result = node.json("apply", code=3)
    assert [(device, outcome) for device, _, outcome in outcomes(result)] == [(name, "refused") for name in refused]
    assert result["settings"][0]["cause"] == "mlx5_1 would have to make room, and is in use by pid 70 (lmp)"
    assert len(result["obstacles"]) == 1


def test_a_mistake_in_the_configuration_outranks_a_refusal(node):
    start(node, 70, "uverbs4")
    node.configure(RENAME + "roce-tos = 300")
    assert "pid 70" in node.run("apply", code=2).stderr


def records(node):
    return list((node.root / "run/rdma-stack/devices").glob("*.json"))


def was_refused(node):
    findings = node.json("check", code=1)["findings"]
    return "in use by pid 70" in next(each["advice"] for each in findings if each["id"] == "setting-drift")


@pytest.mark.parametrize("udev_has_events", [False, True])
def test_only_a_device_that_udev_is_reporting_is_new(node, udev_has_events):
    start(node, 70, "uverbs4")
    node.configure(RENAME)
    if udev_has_events:
        node.write("run/udev/queue", "")
    node.run("apply", "--hook", "package")
    node.run("apply", "--hook", "background")
    assert was_refused(node) != udev_has_events


def test_a_name_that_comes_late_is_no_first_name(node):
    node.configure(RENAME)
    node.write("run/udev/queue", "")
    node.run("apply", "--hook", "package")
    remove(node, "run/udev/queue")
    # As the service leaves it while a pod holds the name.
    for file in records(node):
        record = json.loads(file.read_text())
        assert record["is_new"] and [piece["name"] for piece in record["pieces"]] == ["name"]
        record["pieces"][0]["state"] = "blocked"
        file.write_text(json.dumps(record))
    start(node, 70, "uverbs4")
    node.run("apply", "--hook", "background")
    assert was_refused(node)


def test_a_hook_that_ran_under_0_2_is_edited_only_by_a_later_change(node):
    def pending():
        return [each["message"] for each in node.json("check")["findings"] if each["id"] == "hook-pending"]

    hook = node.root / "etc/rdma/rdma-stack.hooks.d/10-site"
    node.write(hook, "#!/bin/sh\n")
    hook.chmod(0o755)
    node.run("apply", "--hook", "package")
    for file in records(node):
        file.with_suffix(".applied").write_text("7")
        file.with_suffix(".hook-10-site").write_text("")
        file.unlink()
    node.run("apply", "--hook", "package")
    assert pending() == []
    node.write(hook, "#!/bin/sh\ntrue\n")
    assert pending() == ["the hook 10-site has yet to run: it was edited after its last run"] * 2
