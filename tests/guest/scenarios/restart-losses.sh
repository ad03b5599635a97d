# shellcheck shell=bash
# guest: timeout=600
# Nothing is lost in silence: it returns, is refused beforehand, or is named.

hostname node07
path_off rdma-core watcher
skip_udev_rules
plug_layered_adapters 6 7
allow_tunnels
modprobe dummy numdummies=0
modprobe bonding max_bonds=0
modprobe cls_u32
eventually described ibp0s7 'node07 ibp0s7'

step "A plain restart prints one line a stage, and names nothing"
remember_state
expect_clean_restart
expect equal "$(wc -l <<<"$output")" 7

step "Containers' children, tunnels, a moved route, tunables and qdiscs return"
add_namespace pod
add_namespace other
remove_links_afterwards gre1 lan bond0
defer 'rm -f /run/sysctl.d/rails.conf'
mkdir -p /run/sysctl.d
echo 'net.ipv4.conf.*.arp_ignore = 2' >/run/sysctl.d/rails.conf
# The kernel does not name the parent of a link that has the parent's index.
seq -f 'link add pad%g group 9 type dummy' 2 $(($(</sys/class/net/ibs6/ifindex) - 1)) | ip -netns pod -batch -
ip -netns pod link delete group 9
ip -batch - <<END
link add p3 link ibs6 netns pod type ipoib pkey 0x8003
link add p4 link ibs6 netns other type ipoib pkey 0x8004
link add lan type dummy
link add x0 type vxlan id 42 dev ibs7 dstport 4789
link add gre1 type gre remote 192.0.2.9 dev ens6
link add bond0 address 02:00:00:00:00:b0 type bond
link set ens7 master bond0
link set bond0 up
link set ens6 up
link set ibs6 up promisc on
link set ibs7 up mtu 1500
link set x0 up
address add 10.2.0.1/24 dev ibs6
route add 10.20.0.0/16 via 10.2.0.254
route add 10.2.0.0/24 dev ibs6 src 10.2.0.1 table 101
route delete 10.2.0.0/24 dev ibs6
END
ip -netns pod -batch - <<<$'link set p3 up\naddress add 10.6.0.1/24 dev p3'
ip -netns other -batch - <<<$'link set p4 down\nlink set p4 name lan'
expect prints "$(</sys/class/net/ibs6/ifindex)" ip netns exec pod cat /sys/class/net/p3/ifindex
bridge fdb append 00:00:00:00:00:00 dev x0 dst 192.0.2.8
tc -batch - <<END
qdisc add dev ibs7 root handle 5: htb default 1
class add dev ibs7 parent 5: classid 5:9 htb rate 40gbit quantum 9000
class add dev ibs7 parent 5:9 classid 5:2 htb rate 9mbit
class add dev ibs7 parent 5:2 classid 5:1 htb rate 1mbit ceil 2mbit prio 3
qdisc add dev ibs7 parent 5:1 handle 4: fq limit 777
qdisc add dev x0 root sfq
qdisc add dev ens6 root sfq limit 50 perturb 10
END
udevadm settle
eventually has_no_undecided_link
ip neighbour add proxy 10.2.0.77 dev ibs6
eventually grep ens6 /proc/net/if_inet6
sysctl -q net.ipv6.conf.{ibs6,ens6}.stable_secret=fd00::5 net.ipv4.conf.ibs6.arp_ignore=0 net.ipv6.conf.ibs7.mtu=1400
tuning() {
    sysctl net.ipv6.conf.ibs6.{stable_secret,addr_gen_mode} net.ipv6.conf.ibs7.mtu
    ip neighbour show proxy && bridge fdb show dev x0 && tc -details class show dev ibs7 | sort
    tc -details qdisc | sed -E 's/(refcnt|direct_packets_stat) [0-9]+//g' | sort
}
before=$(tuning)
remember_state
expect_clean_restart --scope=hardware --verbose
expect_output 'unload labhca'
expect prints "$before" tuning

step "What cannot be written costs only itself, going forward and back"
# A multicast router's socket is what makes mc_forwarding read 1.
start_job router python3 -c 'import socket, struct, time
routing = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_IGMP)
routing.setsockopt(0, 200, 1)
routing.setsockopt(0, 202, struct.pack("HBBIi4x", 0, 8, 1, 0, socket.if_nametoindex("ibs6")))
time.sleep(999)'
eventually prints 1 cat /proc/sys/net/ipv4/conf/ibs6/mc_forwarding
# Without its filter, this would slow all traffic down.
tc -batch - <<<$'qdisc replace dev ibs6 root handle 7: htb default 1\nclass add dev ibs6 parent 7: classid 7:1 htb rate 1mbit
filter add dev ibs6 parent 7: pref 3 u32 match u32 0 0 flowid 7:0'
expect_exit 137 strike clone signal=KILL 4 ibp0s6
cp /run/rdma-stack/restart.json /tmp/journal
expect_exit 0 rdma-stack-restart --resume
expect_output 'Changed: link ibs6: qdisc htb 7: at root is gone'
expect_output 'Changed: link ibs6: sysctl ipv4/conf/mc_forwarding: 1 -> 0'
expect not grep 'all is back' <<<"$output"
expect_same_state
echo labcore.rdma.6 >/sys/bus/auxiliary/drivers/labhca.rdma/unbind
cp /tmp/journal /run/rdma-stack/restart.json
rdma-stack-restart --rollback --json >/tmp/report
expect jq -e '.missing == [] and any(.changes[]; contains("mc_forwarding"))' /tmp/report
expect_same_state
systemctl stop router

step "A member that had another address than its bond is named"
ip -batch - <<<$'link set ens7 down\nlink set ens7 address 02:00:00:00:00:b7 up'
expect_exit 0 rdma-stack-restart --scope=hardware ibp0s7
expect_output 'Changed: link ens7: another MAC address'
ip -batch - <<<$'link delete x0\nlink delete gre1\nlink delete bond0\naddress flush dev ibs6'

step "HTB stays away under any filter on the way out, but not for one on the way in"
# restart_filtered [TC_COMMAND...] PLACE: a restart after those commands, with a filter in that place.
restart_filtered() {
    printf '%s\n' "${@:1:$#-1}" "filter add dev ibs6 ${*: -1} u32 match u32 0 0 flowid 7:1" | tc -batch -
    expect_exit 0 rdma-stack-restart ibp0s6
}
restart_filtered 'qdisc add dev ibs6 root handle 7: htb' 'qdisc add dev ibs6 clsact' ingress
expect grep 'htb 7:' <(tc qdisc show dev ibs6)
restart_filtered egress
expect_output 'qdisc htb 7: at root is gone'
restart_filtered 'qdisc add dev ibs6 root handle 6: prio' 'qdisc add dev ibs6 parent 6:1 handle 7: htb' 'parent 6:'
expect_output 'qdisc htb 7: at 6:1 is gone'

step "A kind that cannot be put back is refused, and only its own id goes past"
ip link add sealed link ens6 netns pod type macsec
expect_refusal 'the macsec link sealed in namespace pod .*\[cannot-restore\].*--force=ssh,cannot-restore would' \
    --scope=hardware --force=ssh
expect_exit 1 rdma-stack-restart --scope=hardware --force=cannot-restore
expect_output 'Missing: link sealed in namespace pod'
expect test ! -e /run/rdma-stack/restart.json

step "A description that cannot be written is missing"
adapter_knob fail_writes 1
expect_exit 1 rdma-stack-restart ibp0s7
expect_output 'Missing: description "node07 ibp0s7" of ibp0s7'
adapter_knob fail_writes 0
rdma-stack describe

step "Device files that are numbered anew are named"
echo labcore.rdma.6 >/sys/bus/auxiliary/drivers/labhca.rdma/unbind
expect_exit 0 rdma-stack-restart ibp0s7
expect_output 'Changed: device ibp0s7: its device files: .*umad1 -> .*umad0'
echo labcore.rdma.6 >/sys/bus/auxiliary/drivers/labhca.rdma/bind
udevadm settle

step "A closed pipe is no failure"
rdma-stack-restart ibp0s7 | true

step "A namespace is saved although the process through which it was found ends, or only a file holds it"
start_job first unshare --net sleep 999
is_apart() { [[ ! /proc/$(main_pid "$1")/ns/net -ef /proc/1/ns/net ]]; }
eventually is_apart first
start_job second nsenter --net --target "$(main_pid first)" sleep 999
eventually is_apart second
ip link add kept link ibs7 netns "$(main_pid second)" type ipoib pkey 0x8001
ip netns add hidden
ip link add held link ibs7 netns hidden type ipoib pkey 0x8001
exec {hidden}</run/netns/hidden
ip netns delete hidden
# The first unshare comes after the search for namespaces, on the way into the pod.
rm -f /tmp/trace
strace -f -qq -o /tmp/trace -e trace=unshare,openat -e inject=unshare:delay_enter=3s:when=1 \
    rdma-stack-restart --dry-run --json ibp0s7 >/tmp/plan &
eventually grep -q unshare /tmp/trace
systemctl stop first
wait $!
expect jq -e '.links | contains(["kept", "held"])' /tmp/plan
# The kernel walks the sockets of all namespaces for each reading of this file.
expect prints 1 grep -c /proc/net/netlink /tmp/trace
expect_exit 0 rdma-stack-restart ibp0s7
expect nsenter --net --target "$(main_pid second)" ip link show kept
expect nsenter --net=/proc/$BASHPID/fd/$hidden ip link show held
