# shellcheck shell=bash
# A device that belongs to a container goes back there, and the exclusive mode outlives a reload of ib_core.

hostname node07
skip_udev_rules
plug_layered_adapters 6 7
defer 'unload_rdma_modules'
eventually rdma system set netns exclusive
add_namespace pod
rdma dev set ibp0s7 name tenant
eventually described tenant 'node07 tenant'
rdma dev set tenant netns pod
eventually ip link set ibs7 netns pod
ip -netns pod -batch - <<<$'link set ibs7 name fabric up\naddress add 10.6.0.1/24 dev fabric'
in_pod() { ip netns exec pod grep -r '' /sys/class/infiniband/tenant/node_desc; }
remember_state

step "A user in the container is seen"
umad=$(basename /sys/bus/pci/devices/0000:00:07.0/infiniband_mad/umad*)
start_job tenant ip netns exec pod bash -c "exec sleep 999 3</dev/infiniband/$umad"
eventually has_open tenant umad
expect_refusal 'unit tenant.service\) holds umad[0-9] on tenant'
systemctl stop tenant

step "The device and its link return"
expect_exit 0 rdma-stack-restart --scope=stack
expect_same_state
expect prints 'node07 tenant' in_pod

step "Routes that no daemon brings back are missing"
ip -netns pod route add 10.30.0.0/16 via 10.6.0.9 proto bgp
expect_exit 1 rdma-stack-restart --timeout 1
expect_output 'Missing: link fabric in namespace pod: its routes from a daemon or a router'

step "A device whose container ends meanwhile is still expected"
expect_exit 137 strike clone signal=KILL 4
ip netns delete pod
ip netns add pod
expect_exit 0 rdma-stack-restart --resume
expect_output 'Changed: device tenant: its namespace is gone'
expect test -e /sys/class/infiniband/tenant
