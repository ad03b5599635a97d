# shellcheck shell=bash
# find gives only the ports that its caller can use: through a bond's failover, in a pod, and with some device files.

finds() { prints "$1" as_nobody rdma-stack find "${@:2}"; }

# gid_is DEVICE INDEX GID
gid_is() { prints "$3" cat "/sys/class/infiniband/$1/ports/1/gids/$2"; }

hostname node07
add_soft_roce rxe0
add_soft_roce rxe1

step "An active-backup bond over two devices gives the active one"
defer 'ip link delete bond5'
ip -batch - <<'END'
link add bond5 up type bond mode active-backup miimon 100
link set d-rxe0 down
link set d-rxe1 down
link set d-rxe0 master bond5
link set d-rxe1 master bond5
link set bond5 type bond active_slave d-rxe1
address add 192.0.2.7/24 dev bond5
END
eventually rdma-stack find 192.0.2.7 --print gid-index
expect finds rxe1:1 192.0.2.7 --first
expect finds rxe1:1 bond5
expect finds rxe1:1 roce,active
expect_exit 1 as_nobody rdma-stack find d-rxe0
expect_output 'rxe0:1 is the standby of bond5'
look_at_findings bond5
expect not found_any gid-missing

step "The active link loses its carrier, and find follows the failover"
ip link set d-rxe1 carrier off
eventually finds rxe0:1 192.0.2.7
eventually rdma-stack find 192.0.2.7 --print gid-index
expect gid_is rxe0 "$(rdma-stack find 192.0.2.7 --print gid-index)" 0000:0000:0000:0000:0000:ffff:c000:0207
ip link set d-rxe1 carrier on
expect finds rxe0:1 bond5

step "Two pods each have a macvlan called net1, on different ports"
add_soft_roce rxe2
add_soft_roce rxe3
for number in 2 3; do
    ip netns add pod$number
    defer "ip netns delete pod$number"
    ip link add link d-rxe$number name net1 netns pod$number type macvlan
    ip -n pod$number -batch - <<END
link set net1 up
address add 10.$number.0.7/16 dev net1
END
done
for number in 2 3; do
    in_pod=(ip netns exec "pod$number" setpriv --reuid nobody rdma-stack)
    eventually "${in_pod[@]}" wait net1 --address --timeout 0
    eventually prints "rxe$number net1 10.$number.0.7" "${in_pod[@]}" find net1 --print device,netdev,ip
    eventually "${in_pod[@]}" find "10.$number.0.7" --print gid-index
    index=$("${in_pod[@]}" find net1 --print gid-index)
    expect gid_is rxe$number "$index" "0000:0000:0000:0000:0000:ffff:0a0$number:0007"
done
step "The host is not given a pod's GID"
expect finds 0 rxe2 --print gid-index

step "A container with one device file gets that port, and can open it"
file=$(dirname "$(grep -lx rxe2 /sys/class/infiniband_verbs/*/ibdev)")
in_container() {
    # shellcheck disable=SC2016 # the inner shell expands these
    unshare --mount bash -ec '
        number=$(stat -c "%Hr %Lr" "/dev/infiniband/$0")
        mount -t tmpfs none /dev/infiniband
        mknod -m 666 "/dev/infiniband/$0" c $number
        exec setpriv --reuid nobody "$@"' "${file##*/}" "$@"
}
expect prints rxe2:1 in_container rdma-stack find roce
expect_exit 0 in_container ibv_devinfo -d rxe2
expect_exit 1 in_container rdma-stack check rxe3
expect_output 'error: rxe3.*/dev/infiniband/uverbs[0-9]+ is missing.*\[device-file-missing\]'

step "A port's rate is its interface's speed"
defer 'ip link delete fast0'
ip tuntap add fast0 mode tap
ethtool -s fast0 speed 400000 duplex full
ip link set fast0 up
add_soft_roce rxe4 fast0
expect prints 400 jq '.devices[0].ports[0].rate_gbps' <<<"$(rdma-stack status --json rxe4)"
