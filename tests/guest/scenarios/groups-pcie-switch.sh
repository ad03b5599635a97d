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
adapter_knob port_state 4
configure "$(rdma-stack config --from-host)"
cat /etc/rdma/rdma-stack.conf.d/50-scenario.conf
expect grep -qx 'ports = 0000:03:00.0 0000:08:00.0' /etc/rdma/rdma-stack.conf.d/50-scenario.conf
expect grep -qx "machine = $(</sys/class/dmi/id/product_name)" /etc/rdma/rdma-stack.conf.d/50-scenario.conf
expect_exit 0 rdma-stack check
