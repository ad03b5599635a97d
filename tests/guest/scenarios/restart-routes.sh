# shellcheck shell=bash
# Traffic takes the same way after a restart: the order of routes and addresses counts, and so does a route's tuning.

path_off rdma-core
skip_udev_rules
plug_layered_adapters 6 7
remove_links_afterwards lan
ip -batch - <<END
link add lan up type dummy
link set ibs6 up
link set ibs7 up
address add 10.2.0.6/24 dev ibs6
address add 10.2.0.7/24 dev ibs7
route append 10.20.0.0/16 via 10.2.0.254 dev ibs6
route append 10.20.0.0/16 via 10.2.0.254 dev ibs7
route prepend 10.2.0.0/24 dev ibs6 src 10.2.0.6
address add 10.3.0.6/24 dev ibs6
route change 10.3.0.0/24 dev ibs6 proto kernel scope link src 10.3.0.6 mtu 1400 initcwnd 20
address add fd00:2::1/64 dev ibs6 nodad
address add fd00:2::2/64 dev ibs6 nodad
route change fd00:2::/64 dev ibs6 proto kernel metric 256 mtu 1400
route add fd00:20::/48 dev lan
route append fd00:20::/48 nexthop via fd00:2::fd dev ibs6 nexthop via fd00:2::fe dev ibs6
route add fd00:21::/48 nexthop via fe80::1 dev lan nexthop via fd00:2::fe dev ibs6
END
# The remembered state is sorted.
in_order() { ip -batch - <<<$'route get 10.2.0.99\nroute get 10.20.0.1\naddress show ibs6 scope global' | grep -v '^[0-9]*:\|link/'; }
order=$(in_order)
remember_state

for device in ibp0s6 ibp0s7; do
    step "Two rails in one subnet, and $device restarts"
    expect_exit 0 rdma-stack-restart --quiet $device
    expect_same_state
    expect prints "$order" in_order
done

step "Someone else adds a route again, through a next-hop object and behind the one that it led"
ip -batch - <<<$'address add 10.9.0.1/24 dev lan\nnexthop add id 7 via 10.9.0.253 dev lan
route add 10.22.0.0/16 nhid 7 src 10.2.0.6\nroute append 10.22.0.0/16 via 10.9.0.254'
expect_exit 137 strike clone signal=KILL 5 ibp0s6
expect prints '' ip route show 10.22.0.0/16 src 10.2.0.6
udevadm settle
ip -batch - <<<$'address replace 10.2.0.6/24 dev ibs6\nroute append 10.22.0.0/16 nhid 7 src 10.2.0.6'
expect_exit 0 rdma-stack-restart --resume --quiet
expect grep 'via 10.9.0.253' <(ip route get 10.22.0.1)

step "A hop on a link that is down cannot be put back. It is refused; forced, it is named and the other hop works."
ip -batch - <<<$'route add 10.21.0.0/16 nexthop via 10.3.0.254 nexthop via 10.9.0.254\nlink set lan down'
expect_refusal 'route 10.21.0.0/16 .* has a dead hop' ibp0s6
expect_exit 1 rdma-stack-restart ibp0s6 --timeout 0 --force=cannot-restore
expect_output 'Nexthop has invalid gateway'
expect_output 'Missing: route 10.21.0.0/16 nexthop via 10.3.0.254 dev ibs6 nexthop via 10.9.0.254 dev lan'
expect grep 'via 10.3.0.254 dev ibs6' <(ip route get 10.21.0.1)

step "A route that works stays, when the saved one cannot take its place"
rdma-stack-restart --discard
# add_past_gateway OPTION...: the gateway is within reach only while the route is added.
add_past_gateway() {
    ip -batch - <<<"route add 10.77.0.1 dev ibs7
route add 10.23.0.0/16 via 10.77.0.1 dev ibs7 $*
route delete 10.77.0.1 dev ibs7"
}
add_past_gateway mtu 1400
expect_exit 1 rdma-stack-restart ibp0s7 --timeout 0
add_past_gateway
expect_exit 1 rdma-stack-restart --resume --timeout 0
expect_output 'Missing: route 10.23.0.0/16 via 10.77.0.1 dev ibs7 with its tuning'
expect grep 'via 10.77.0.1' <(ip route show 10.23.0.0/16)
