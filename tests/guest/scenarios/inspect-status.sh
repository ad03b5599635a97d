# shellcheck shell=bash
# status agrees with rdma-core's own tools, and find follows real links and addresses. Neither needs root.

# expect_agreement TOOL LEAST: each of at least so many fields from the tool is in $ours.
expect_agreement() {
    local theirs
    theirs=$("fields_from_$1")
    echo "$1: $(wc -l <<<"$theirs") fields"
    expect test "$(wc -l <<<"$theirs")" -ge "$2"
    expect equal "$(grep -vxF "$ours" <<<"$theirs" || true)" ''
}

finds() { prints "$1" as_nobody rdma-stack find "${@:2}"; }

hostname node07
adapter_knob port_state 4
plug_adapter
add_soft_roce rxe2
add_soft_roce rxe10
ip link set d-rxe10 mtu 9000
ip -batch - <<'END'
address add 192.0.2.1/24 dev d-rxe2
address add 198.51.100.7/24 dev d-rxe2
link add link d-rxe2 name vlan5 up type vlan id 5
address add 203.0.113.7/24 dev vlan5
END
eventually rdma-stack find 203.0.113.7 --print gid-index
settle

step "A GID index is the present one, also past a slot that has emptied"
ip address delete 192.0.2.1/24 dev d-rxe2
eventually not rdma-stack find 192.0.2.1
index=$(rdma-stack find 198.51.100.7 --print gid-index)
expect prints 0000:0000:0000:0000:0000:ffff:c633:6407 cat "/sys/class/infiniband/rxe2/ports/1/gids/$index"
expect prints 0000:0000:0000:0000:0000:0000:0000:0000 cat "/sys/class/infiniband/rxe2/ports/1/gids/$((index - 1))"

step "Field by field, with links up"
ours=$(fields_from_status)
expect_agreement ibv_devinfo 24
expect_agreement ibstat 27
expect_agreement rdma_link 10
expect grep -qx 'rxe2:1 active_mtu 1024' <<<"$ours"
expect grep -qx 'rxe10:1 active_mtu 4096' <<<"$ours"

step "The adapter has no verbs provider, and is listed all the same"
expect not grep ibp0s6 <<<"$(ibv_devices)"
expect grep -qx 'ibp0s6:1 active_mtu null' <<<"$ours"
expect grep -qx 'ibp0s6 driver labhca' <<<"$ours"
expect grep -qx 'ibp0s6:1 ipoib_mode datagram' <<<"$ours"
expect_exit 0 as_nobody rdma-stack status
expect_output 'ibp0s6:1 +active +100 Gb/s +infiniband +ibs6 +ours +node07 ibp0s6'

step "Where sysfs looks like a switchdev device's, netlink ties the interface to its port"
unshare --mount bash -ec '
    cd /sys/class/infiniband/rxe2
    mount --bind /dev/null parent
    mount -t tmpfs none ports
    mkdir ports/{1,2}
    echo Ethernet | tee ports/{1,2}/link_layer >/dev/null
    setpriv --reuid nobody rdma-stack status --json rxe2' >/run/ports.json
expect prints '[["representor","d-rxe2"],["representor",null]]' jq -c '.devices[0].ports | map([.role, .netdev])' /run/ports.json

step "Field by field again, with one port in INIT and one down"
adapter_knob port_state 2
ip link set d-rxe2 down
ours=$(fields_from_status)
expect grep -qx 'ibp0s6:1 state init' <<<"$ours"
expect grep -qx 'rxe2:1 state down' <<<"$ours"
expect_agreement ibv_devinfo 20
expect_agreement ibstat 27
expect_agreement rdma_link 10

step "Interfaces lead to their ports through VLANs, both kinds of IPoIB child, bonds and bridges"
echo 0x8001 >/sys/class/net/ibs6/create_child
defer 'ip link delete bond5; ip link delete bridge5'
ip -batch - <<'END'
link add link ibs6 name storage type ipoib pkey 0x8002
address add 10.1.0.7/16 dev storage
link add bond5 type bond mode active-backup
link set d-rxe10 down
link set d-rxe10 master bond5
link add bridge5 type bridge
link set bond5 master bridge5
END
udevadm settle
expect finds rxe2:1 vlan5
expect finds ibp0s6:1 'netdev=*.8001'
expect finds ibp0s6:1 storage
expect finds 'ibp0s6:1 ibs6' 10.1.0.7 --print device:port,netdev
expect finds rxe10:1 bridge5
expect finds ibp0s6:1 pkey=0x8001,prefix=fe80::,00:06.0
expect finds rxe2:1,rxe10:1 roce --join ,
