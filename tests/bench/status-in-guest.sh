# shellcheck shell=bash
# The guest's half of tests/bench/status.

hostname node07
for number in {0..7}; do
    add_soft_roce "rxe$number"
done
settle
expect equal "$(rdma-stack status | grep -c ' active ')" 8
expect equal "$(ibv_devinfo | grep -c PORT_ACTIVE)" 8

hyperfine --shell none --style none --warmup 3 --runs 30 --export-json /run/times.json \
    'rdma-stack status' ibv_devinfo 2>/dev/null
jq -r '.results[] | "\(.command): \(.median * 1000 | round) ms on 8 devices"' /run/times.json
expect jq --exit-status '.results[0].median < .results[1].median' /run/times.json
