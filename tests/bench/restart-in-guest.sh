# shellcheck shell=bash
# guest: timeout=1200
# The guest's half of tests/bench/restart.

path_off rdma-core
plug_layered_adapters 6
only_path none
skip_udev_rules systemd

# measure WHAT COUNT ARGUMENT...: notes the CPU time of two runs, of which the lesser counts.
measure() {
    local TIMEFORMAT="$1 $2 %U %S"
    for _ in 1 2; do
        { time rdma-stack-restart --quiet "${@:3}" >&3 2>&3; } 3>&2 2>>/tmp/restart-times
    done
}

ip -batch - <<<$'link set ibs6 up\naddress add 10.2.0.1/24 dev ibs6'
for count in 1000 10000; do
    for ((i = 0; i < count; i++)); do echo "route replace 172.16.$((i / 256)).$((i % 256)) via 10.2.0.9"; done | ip -batch -
    measure routes $count ibp0s6
    expect equal "$(ip route | grep -c ^172)" $count
done
ip address flush dev ibs6

for range in 1-13 14-128; do
    seq -f 'link add child%g link ibs6 group 9 type ipoib pkey 0x8001' "${range%-*}" "${range#*-}" | ip -batch -
    udevadm settle
    measure children "${range#*-}" ibp0s6
    expect equal "$(ip -oneline link show group 9 | wc -l)" "${range#*-}"
done
ip link delete group 9

# In a mount namespace of their own, since systemd reads the whole table again for each new mount.
export -f measure
# shellcheck disable=SC2016 # for the inner shell
unshare --mount bash -ec 'for range in 1-200 201-2000; do
    seq -f "netns add pod%g" "${range%-*}" "${range#*-}" | ip -batch -
    measure namespaces "${range#*-}" --dry-run
done'
rm -f /run/netns/pod*

awk '{ cpu = $3 + $4; if (!(($1, $2) in least) || cpu < least[$1, $2]) least[$1, $2] = cpu }
    !($1 in few) { few[$1] = $2 }
    { many[$1] = $2 }
    END {
        for (what in few) {
            ratio = least[what, many[what]] / least[what, few[what]]
            printf "%d %s: %.2f s of CPU; %d: %.2f s; %.1f times%s\n", few[what], what, least[what, few[what]],
                many[what], least[what, many[what]], ratio, (ratio > 10 ? ", which is over 10" : "")
            failed += ratio > 10
        }
        exit failed
    }' /tmp/restart-times
