# shellcheck shell=bash
# Modules follow the hardware, with rdma-core's own lists out of the way.

path_off rdma-core
unload_rdma_modules

step "With no hardware nothing loads, and nothing keeps running"
rdma-stack apply
IFACE=lo /etc/network/if-up.d/rdma-stack
expect not is_loaded ib_core
expect not pgrep --exact rdma-stack

step "Watching neither loads a module nor pins one"
systemctl start rdma-stack.service
expect not is_loaded ib_core

step "RoCE alone gets neither ib_umad nor ib_ipoib"
add_soft_roce rxe0
settle
expect is_loaded ib_uverbs
expect is_loaded rdma_ucm
expect not is_loaded ib_umad
expect not is_loaded ib_ipoib

step "InfiniBand gets both, and modprobe's options hold"
echo 'options ib_ipoib send_queue_size=256' >/etc/modprobe.d/scenario.conf
plug_adapter
expect is_loaded ib_umad
expect prints 256 cat /sys/module/ib_ipoib/parameters/send_queue_size
unload_rdma_modules
expect not is_loaded ib_core

step "A deny-listed module stays out, and a missing one is named while the rest load"
only_path none
echo 'blacklist ib_ipoib' >/etc/modprobe.d/scenario.conf
configure '[modules]' 'extra = ib_absent ib_srp'
plug_adapter
expect not is_loaded ib_umad
expect_exit 1 rdma-stack load
expect_output 'no module ib_absent'
expect is_loaded ib_umad
expect is_loaded ib_srp
expect not is_loaded ib_ipoib

step "The watcher loads too, from its sandbox"
rm /etc/modprobe.d/scenario.conf
only_path watcher
expect is_loaded ib_ipoib
unload_rdma_modules
