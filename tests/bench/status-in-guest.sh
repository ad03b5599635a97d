# shellcheck shell=bash
# The guest's half of tests/bench/status.

hostname node07
# A dummy link has no speed, and the kernel would log that at each query of the port.
for number in {0..7}; do
    ip link add "near$number" up type veth peer "far$number"
    ip link set "far$number" up
    add_soft_roce "rxe$number" "near$number"
done
settle
active_ports() { rdma-stack status | grep -c ' active '; }
eventually prints 8 active_ports
expect equal "$(ibv_devinfo | grep -c PORT_ACTIVE)" 8

# At random addresses, QEMU translates a program anew at each start.
for round in {1..40}; do
    setarch -R taskset -c 0 hyperfine --shell none --style none --warmup 1 --runs 5 --export-json "/run/times-$round" \
        'rdma-stack status' ibv_devinfo 2>/dev/null
done
jq --slurp 'map(.results) | transpose | map({command: .[0].command, median: (map(.times[]) | sort | .[length / 2])})' \
    /run/times-* >/run/medians
jq -r '.[] | "\(.command): \(.median * 10000 | round / 10) ms on 8 devices"' /run/medians
