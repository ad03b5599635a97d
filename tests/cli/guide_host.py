"""The node and the fabric that the README, the guides and --help speak of, and a shell that can reach nothing else."""
import shlex
import shutil
import subprocess

import fabrics
from adapters import MODULES, add_infiniband, add_roce, remove, set_addresses, set_gid, set_link, set_port
from conftest import BINARY, Host

RAILS = ["0000:18:00.0", "0000:40:00.0"]


def fabric(*descriptions):
    made = fabrics.Fabric()
    leaf = made.switch("leaf1")
    for text in descriptions:
        made.adapter(text, leaf)
    return made


class GuideHost(Host):
    """Two rails that have their declared names, since a copy of sysfs cannot be renamed; a RoCE port; and a GPU."""

    def __init__(self, directory):
        super().__init__(directory / "bundle")
        self.added = 100  # so that its GUIDs are not those of the made-up fabric
        self.directory = directory
        for rail, pci in enumerate(RAILS):
            function = add_infiniband(self, f"mlx5_rail{rail}", f"ib{rail}", pci=pci, driver="mlx5_core")
            set_port(self, f"mlx5_rail{rail}", rate="400 Gb/sec (4X NDR)",
                     **{"counters/link_downed": 0, "counters/symbol_error": 0})
            set_link(self, f"ib{rail}", flags="0x1003")
            self.drive(function, f"mlx5_rail{rail}", rail)
        self.drive(add_roce(self, "mlx5_2", "eth0", pci="0000:29:00.0", driver="mlx5_core"), "mlx5_2", 2)
        set_gid(self, "mlx5_2", 3, "0000:0000:0000:0000:0000:ffff:c000:0207")
        set_addresses(self, ("ib0", "198.51.100.7/24"), ("eth0", "192.0.2.7/24"))
        self.write("sys/class/dmi/id/product_name", "GPU Server\n")
        self.bind("0000:19:00.0", "nvidia")
        self.write("sys/bus/pci/devices/0000:19:00.0/class", "0x030200\n")
        self.link("sys/bus/pci/drivers/mlx5_core/module", "sys/module/mlx5_core")
        self.link("sys/bus/auxiliary/drivers/mlx5_ib.rdma/module", "sys/module/mlx5_ib")
        self.write("proc/modules", "".join(f"{name} 4096 0 - Live 0x0\n" for name in MODULES + ["mlx5_ib"]) +
                   "ib_core 4096 1 mlx5_ib, Live 0x0\nmlx5_core 4096 1 mlx5_ib, Live 0x0\n")
        self.configure(f"[group compute]\nports = {' '.join(RAILS)}\n")

        named = [f"gpu{number:03} mlx5_0" for number in range(1, 9)]
        (directory / "topology.txt").write_text(fabrics.dump(fabric(*named), "ibnetdiscover"))
        self.programs = directory / "bin"
        self.programs.mkdir()
        self.stand_in("rdma-stack", f'exec "{BINARY}" --root "{self.root}" "$@"')
        self.stand_in("sudo", 'exec "$@"')
        self.stand_in("ssh", 'shift; exec "$@"')
        self.stand_in("sinfo", "echo 'gpu[001-008]'")
        for program in ["saquery", "ibnetdiscover"]:
            self.stand_in(program, "printf %s " + shlex.quote(fabrics.dump(fabric(*named), program)))

    def drive(self, function, device, number):
        self.link(f"{function}/mlx5_core.rdma.{number}/driver", "sys/bus/auxiliary/drivers/mlx5_ib.rdma")
        self.write(f"sys/class/infiniband_verbs/uverbs{number}/ibdev", device + "\n")

    def stand_in(self, name, script):
        (self.programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.programs / name).chmod(0o755)

    def shell(self, command):
        """Only the stand-ins are on the PATH, and a command may name no path outside the directory."""
        assert not any(word.lstrip("<>").startswith(("/", "~", "$", "..")) for word in command.split()), command
        return subprocess.run([shutil.which("env"), f"PATH={self.programs}", "/bin/sh", "-c", command],
                              cwd=self.directory, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True, timeout=120)

    def lose_a_rail(self):
        for path in ["class/infiniband/mlx5_rail1", "class/net/ib1", f"bus/pci/devices/{RAILS[1]}",
                     f"bus/pci/drivers/mlx5_core/{RAILS[1]}", f"devices/pci0000:00/{RAILS[1]}"]:
            remove(self, f"sys/{path}")

    def start_a_job(self, file="uverbs0"):
        self.write("etc/passwd", "mpi:x:1000:1000::/home/mpi:/bin/sh\n")
        self.write("proc/4711/comm", "lmp\n")
        self.write("proc/4711/status", "PPid:\t1\nUid:\t1000\t1000\t1000\t1000\n")
        (self.root / "proc/4711/fd").mkdir()
        (self.root / "proc/4711/fd/3").symlink_to(f"/dev/infiniband/{file}")

    def rename_under_a_job(self):
        self.start_a_job("uverbs2")
        self.configure("[device 0000:29:00.0]\nname = mlx5_storage\n")

    def save_a_dump_with_bad_cabling(self):
        (self.directory / "rails.txt").write_text(fabrics.dump(fabrics.miscabled(), "ibnetdiscover"))

    def save_a_dump_with_an_unnamed_adapter(self):
        unnamed = fabric("gpu001 mlx5_0", "gpu002 mlx5_0", "localhost HCA-1")
        (self.directory / "topology.txt").write_text(fabrics.dump(unnamed, "ibnetdiscover"))
