# shellcheck shell=bash
# guest: timeout=1200
# The guest's half of tests/bench/restart.

path_off rdma-core
plug_layered_adapters 6
only_path none
TIMEFORMAT='%U %S'

# measure TEXT ARGUMENT...
measure() {
    { time rdma-stack-restart --quiet "${@:2}" 2>&3; } 3>&2 2>/tmp/time
    awk -v text="$1" '{ print text ": " $1 + $2 " s of CPU" }' /tmp/time
}

ip -batch - <<<$'link set ibs6 up\naddress add 10.2.0.1/24 dev ibs6'
for count in 1000 10000; do
    for ((i = 0; i < count; i++)); do echo "route replace 172.16.$((i / 256)).$((i % 256)) via 10.2.0.9"; done | ip -batch -
    measure "$count routes" ibp0s6
    expect equal "$(ip route | grep -c ^172)" $count
done
ip address flush dev ibs6

for range in 1-13 14-128; do
    seq -f 'link add child%g link ibs6 type ipoib pkey 0x8001' "${range%-*}" "${range#*-}" | ip -batch -
    udevadm settle
    measure "${range#*-} children" ibp0s6
done
seq -f 'link delete child%g' 128 | ip -batch -

# In a mount namespace of their own, since systemd reads the whole table again for each new mount.
export -f measure
export TIMEFORMAT
# shellcheck disable=SC2016 # for the inner shell
unshare --mount bash -ec 'for range in 1-200 201-2000; do
    seq -f "netns add pod%g" "${range%-*}" "${range#*-}" | ip -batch -
    measure "${range#*-} namespaces, dry run" --dry-run
done'
rm -f /run/netns/pod*
