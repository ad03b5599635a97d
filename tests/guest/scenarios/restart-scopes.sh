# shellcheck shell=bash
# guest: timeout=600
# Every scope puts back a host that was set up by hand, takes a new module option, and rolls back a bad one.

hostname node07
path_off rdma-core
skip_udev_rules
plug_layered_adapters 6 7 8
modprobe -a nvme-rdma 8021q macvlan
modprobe bonding max_bonds=0
add_namespace pod
remove_links_afterwards bond0 bond1
add_addressed_soft_roce soft0 10.5.0.1

# Two adapters and their links swap names.
rdma dev set ibp0s6 name spare
rdma dev set ibp0s7 name ibp0s6
rdma dev set spare name ibp0s7
rdma dev set ibp0s8 name storage
echo 0x8001 >/sys/class/net/ibs8/create_child
echo connected >/sys/class/net/ibs8/mode
udevadm settle
defer udevadm control --start-exec-queue
# Or udev would hold on to the old names, as alternatives.
udevadm control --stop-exec-queue
ip -batch - <<END
link set ibs6 name spare
link set ibs7 name ibs6
link set spare name ibs7
link add bond0 type bond mode active-backup miimon 200 updelay 400
link set ibs6 master bond0
link set ibs7 master bond0
link set bond0 type bond primary ibs7
link set bond0 up
address add 10.1.0.1/24 dev bond0
link set ibs8.8001 name legacy
link set ibs8 mtu 60000 txqueuelen 777 alias fabric up
link add blue link ibs8 type ipoib pkey 0x8001
link add inpod link ibs8 netns pod type ipoib pkey 0x8001
link add green link ibs8 type ipoib pkey 0x8001
link set blue mtu 1500 up
address add 10.2.0.1/24 dev ibs8
address add 10.2.0.2/24 dev ibs8 label ibs8:two
address add fd00:2::1/64 dev ibs8 nodad
address add 10.3.0.1/24 dev blue valid_lft 9000 preferred_lft 9000
route add 10.20.0.0/16 via 10.2.0.254 metric 7 mtu 1400
route add default via 10.2.0.254 table 101
route add 10.2.0.0/24 dev ibs8 proto kernel src 10.2.0.1 table 101
route add 10.21.0.0/16 nexthop via 10.2.0.254 nexthop via 10.5.0.254 weight 3
route add 10.22.0.0/16 via 10.5.0.254 src 10.2.0.2
route add fd00:20::/48 via fd00:2::fe
neighbour add 10.2.0.9 dev ibs8 lladdr 80:00:00:48:fe:80:00:00:00:00:00:00:00:02:c9:03:00:00:00:09
link add bond1 type bond mode active-backup
link set ens6 master bond1
link set ens7 master bond1
link set bond1 mtu 9000 up
link add vlan5 link bond1 type vlan id 5
link set vlan5 up
address add 10.4.0.1/24 dev vlan5
link set ens8 name uplink address 02:00:00:00:00:99 mtu 4000 up
link add vlan9 link uplink type vlan id 9
link set vlan9 up
address add fd00:9::1/64 dev vlan9
link add podnet link uplink netns pod type macvlan mode bridge
END
udevadm control --start-exec-queue
ip -netns pod -batch - <<<$'link set inpod up\naddress add 10.6.0.1/24 dev inpod\nlink set podnet up\nroute add default via 10.6.0.254'
echo 2 >/proc/sys/net/ipv4/conf/ibs8/arp_ignore
echo 600000 >/proc/sys/net/ipv4/neigh/ibs8/base_reachable_time_ms
rdma link add soft1 type rxe netdev uplink
eventually described storage 'node07 storage'
set_description storage 'set by hand'
eventually ip route add fd00:21::/48 via fd00:9::fe src fd00:9::1
settle
# This child has no mode file, and through netlink the kernel says "busy" if anything else wants its network lock.
eventually ip link set green type ipoib mode connected
remember_state

expect_all_back() {
    expect_same_state
    expect prints override jq -r '.devices[] | select(.name == "storage") | .description_reason' <(rdma-stack status --json)
}

step "The default scope reloads the RDMA drivers, and leaves the core and Ethernet alone"
stays=$(identity_of /sys/module/{ib_core,ib_ipoib,labcore} /sys/class/net/uplink)
set_lab_options queues=2 width=1
expect_exit 0 rdma-stack-restart --verbose
expect_output 'Parameter changed: labhca width: 2 -> 1'
expect prints "$stays" identity_of /sys/module/{ib_core,ib_ipoib,labcore} /sys/class/net/uplink
expect prints 1 parameter labhca width
expect_all_back

step "A probe that fails is rolled back"
set_lab_options '' 'width=2 fail_probe=1'
expect_exit 1 rdma-stack-restart --timeout 2
expect_output 'did not come back.*Rolled back.*all is back'
expect prints 1 parameter labhca width
expect_all_back

step "The stack scope also reloads the upper modules"
stays=$(identity_of /sys/module/labcore /sys/class/net/uplink)
set_lab_options '' ''
echo 'options ib_ipoib recv_queue_size=64' >/etc/modprobe.d/ipoib.conf
expect_exit 0 rdma-stack-restart --scope=stack
expect prints "$stays" identity_of /sys/module/labcore /sys/class/net/uplink
expect prints 64 parameter ib_ipoib recv_queue_size
expect_all_back

step "An option that the module refuses is rolled back"
echo 'options ib_core recv_queue_size=many' >/etc/modprobe.d/ipoib.conf
expect_exit 1 rdma-stack-restart --scope=stack
expect_output 'cannot load ib_core.*Rolled back.*all is back'
expect prints 64 parameter ib_ipoib recv_queue_size
expect_all_back
rm /etc/modprobe.d/ipoib.conf

step "The hardware scope also reloads the core driver"
set_lab_options queues=4 ''
expect_exit 0 rdma-stack-restart --scope=hardware
expect prints 4 parameter labcore queues
expect_all_back

step "A core driver whose probe fails is rolled back"
set_lab_options 'queues=8 fail_probe=1' ''
expect_exit 1 rdma-stack-restart --scope=hardware --timeout 2 --json
expect prints 'rolled-back []' jq -j '.outcome, " ", .missing' <(sed -n '/^{/,/^}/p' <<<"$output")
expect prints 4 parameter labcore queues
expect_all_back

step "One adapter, with its function"
stays=$(identity_of /sys/class/infiniband/{ibp0s6,soft0})
expect_exit 0 rdma-stack-restart --scope=hardware storage
expect prints "$stays" identity_of /sys/class/infiniband/{ibp0s6,soft0}
expect_all_back
