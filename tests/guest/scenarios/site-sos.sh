# shellcheck shell=bash
# guest: release site-tools timeout=1200
# The real sos makes an ordinary report of a node with a lost rail, and check finds in it what it finds on the node.

work=$(mktemp -d)
defer "rm -r $work"
cd "$work" || exit
secret=only-in-the-journal-$RANDOM

# Only the node itself can ask libibverbs.
findings_of() {
    jq -r '.findings[] | select(.id != "verbs-library-missing") | [.severity, .id, .device, .port, .message] | @tsv' |
        sed -E 's|\([^ ]*/etc/rdma/|(/etc/rdma/|' | sort
}

hook_has_failed() { look_at_findings && found_any hook-failed; }

hostname node07
hide_libibverbs
adapter_knob port_state 4
configure '[group rails]' "ports = $(pci_address 6) $(pci_address 7)" 'rate = 100' 'limits = symbol_error:100'
install /dev/stdin /etc/rdma/rdma-stack.hooks.d/10-tune <<<$'#!/bin/sh\nexit 7'
plug_adapter 6
eventually is_active rdma-stack.service
plug_adapter 7
add_soft_roce rxe0
ip address add 192.0.2.7/24 dev ibs6
ip link set ibs6 up
settle
eventually hook_has_failed

step "A rail is lost, the other is slow and has errors, and a restart was cut short"
unplug_adapter 7
adapter_knob width 1
adapter_knob symbol_error 500
settle
install -m 600 /dev/stdin /run/rdma-stack/restart.json <<<"{\"key\": \"$secret\"}"
expect_exit 1 rdma-stack check --json
findings_of <<<"$output" >on-the-node
for id in expected-port expected-rate counter-limit hook-failed restart-pending; do
    expect grep -q "$id" on-the-node
done

step "sos"
sos report --batch --quiet --tmp-dir "$work" </dev/null
tar -xf sosreport-*.tar.xz
report=$(echo "$work"/sosreport-*/)
saved=$report/sos_commands/sos_extras/rdma-stack

step "The report"
expect diff on-the-node <(jq . "$saved"/*check_--json* | findings_of)
expect diff on-the-node <(rdma-stack --root "$report" check --json | findings_of)
expect diff <(rdma-stack status --json) <(rdma-stack --root "$report" status --json)
expect_exit 0 jq -r '"\(.hostname) \(.kernel_release)"' "$saved"/*status_--json*
expect equal "$output" "node07 $(uname -r)"
expect_exit 1 grep -rlF --devices=skip "$secret" "$report"
expect prints '' find "$report/sys" -name 'resource[0-9]*'

step "A copy that tar made of sysfs, padded with NULs"
mkdir copy
cp -a "$report"/{sys,proc,etc,run,sos_commands} copy
tar -cf - "$(realpath /sys/class/infiniband/ibp0s6)" 2>/dev/null | tar -C copy -xf - || (($? <= 2))
expect prints 4096 stat -c %s copy/sys/class/infiniband/ibp0s6/ports/1/state
expect diff on-the-node <(rdma-stack --root copy check --json | findings_of)
