# shellcheck shell=bash
# A declared adapter that is unplugged fails check and holds wait, until it is back.

hostname node07
hide_libibverbs
adapter_knob port_state 4
configure '[group rails]' "ports = $(pci_address 6) $(pci_address 7)" 'rate = 100'
plug_adapter 6
plug_adapter 7
expect_exit 0 as_nobody rdma-stack wait
expect_exit 0 as_nobody rdma-stack check --quiet

step "Both rails lose three lanes"
adapter_knob width 1
look_at_findings
expect found error expected-rate 'ibp0s7:1: group rails, entry 1 .*25 Gb/s \(1X\); expected 100 Gb/s'
adapter_knob width 2

step "One is unplugged"
unplug_adapter 7
expect_exit 1 as_nobody rdma-stack check --quiet
expect_output '^error: group rails, entry 1 \(0000:00:07\.0\): no port was found.*\[expected-port\]$'
rdma-stack wait --timeout 120 &
waiter=$!
expect_exit 1 as_nobody rdma-stack wait --timeout 1
expect_output 'group rails, entry 1 \(0000:00:07\.0\)'
expect kill -0 $waiter

step "It returns"
plug_card 7
wait $waiter
expect test -e /sys/class/net/ibs7
expect_exit 0 as_nobody rdma-stack check --quiet
