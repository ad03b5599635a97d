# shellcheck shell=bash
# guest: pcie-switch
# Distances come right from a real kernel's PCI tree. The displays stand in for GPUs.

udevadm settle
eventually test -e /sys/class/infiniband/ibp3s0 -a -e /sys/class/infiniband/ibp8s0

step "Each GPU is nearest the adapter on its own switch, also for a user"
expect prints 'ibp3s0 PIX' as_nobody rdma-stack find near=00000000:04:00.0 --print device,distance
expect prints 'ibp3s0 PIX' as_nobody rdma-stack find gpu=05:00.0 --print device,distance
expect prints 'ibp8s0 PIX' as_nobody rdma-stack find gpu=09:00.0 --print device,distance

step "The other switch is across the host bridge"
expect prints 'ibp8s0 PHB' rdma-stack find 'gpu=04:00.0,pci!=03:00.0' --print device,distance

step "The host describes itself, and passes"
hide_libibverbs
adapter_knob port_state 4
configure "$(rdma-stack config --from-host)"
cat /etc/rdma/rdma-stack.conf.d/50-scenario.conf
expect grep -qx 'ports = 0000:03:00.0 0000:08:00.0' /etc/rdma/rdma-stack.conf.d/50-scenario.conf
expect grep -qx "machine = $(</sys/class/dmi/id/product_name)" /etc/rdma/rdma-stack.conf.d/50-scenario.conf
expect_exit 0 rdma-stack check

step "acs follows setpci on the first adapter's root port"
configure '[group rails]' 'ports = 0000:03:00.0 0000:08:00.0' 'acs = off'
setpci -s 00:06.0 ECAP_ACS+6.w=0x1d
expect_exit 1 rdma-stack check --quiet
expect_output '^error: ibp3s0: [^[]* at bridge 0000:00:06\.0; expected off \[expected-acs\]$'
setpci -s 00:06.0 ECAP_ACS+6.w=0x11
expect_exit 0 rdma-stack check --fail-on cannot-check,pcie-degraded
expect_exit 1 as_nobody rdma-stack check --fail-on cannot-check
expect_output 'only root can read it \[cannot-check\]'
