# shellcheck shell=bash
# trust and pfc on the test adapter, in the manner of each real driver, and on a switchdev card with four uplinks.

default_table=0000000011111111222222223333333344444444555555556666666677777777

core_knob() { echo "$2" >"/sys/module/labcore/parameters/$1"; }

# card SLOT table|link_cycles
card() { echo "$(<"/sys/class/net/ens$1/card/$2")"; }

lossless() { dcb pfc show dev "$1" prio-pfc | tr ' ' '\n' | sed -n 's/:on$//p' | paste -sd,; }

# declare_for SLOT LINE...
declare_for() { configure "[device $(pci_address "$1")]" "${@:2}"; }

setting_findings() {
    { rdma-stack check --json || true; } | jq -r '.findings[] | select(.message | test("^(it is unknown whether )?(trust|pfc) ")) | "\(.id): \(.message)"'
}

# expect_left_alone CAUSE: apply warns and writes nothing, and check has no error that would drain the node.
expect_left_alone() {
    local writes
    writes=$(parameter labcore setting_writes)
    expect_exit 0 rdma-stack apply
    expect_output "warning: cannot set .*$1"
    expect prints "$writes" parameter labcore setting_writes
    expect_exit 0 setting_findings
    expect_output "^setting-unsupported: .*$1"
    expect not grep setting-drift <<<"$output"
}

hostname node07
skip_udev_rules rdma-hw-modules
defer "rm -f $lab_options; remove_all_devices; reload_test_adapter"
use_roce_adapters
reload_test_adapter
slot=6
for driver in mlx5 ice bnxt mlx4 stranger; do
    core_knob dcb_driver $driver
    plug_card $slot
    eventually name_in_slot $((slot++))
done
settle_settings

step "mlx5: the dry run says that the link will go down, and nothing equal is written"
declare_for 6 'trust = dscp' 'pfc = 3'
expect_exit 0 rdma-stack apply --dry-run
expect_output 'pfc on ens6: none -> 3 .this takes the link down'
expect prints 0 card 6 link_cycles
rdma-stack apply
expect prints '' rdma-stack apply
expect equal "$(card 6 table) $(lossless ens6) $(card 6 link_cycles)" "$default_table 3 2"

step "mlx5: a half-written table is not trust, and a site's own table is"
declare_for 6 'trust = pcp'
rdma-stack apply
expect prints pcp card 6 table
declare_for 6 'trust = dscp'
core_knob dscp_room 20
expect_exit 1 rdma-stack apply
expect prints 'setting-drift: trust on ens6 is not set, not dscp' setting_findings
core_knob dscp_room 64
rdma-stack apply
expect prints "$default_table" card 6 table
dcb app flush dev ens6 dscp-prio
dcb app add dev ens6 dscp-prio 26:3
expect prints '' rdma-stack apply

step "mlx5: what does not read back has failed, and firmware that negotiates leaves the table to us"
declare_for 6 'pfc = 4'
core_knob forgets_pfc 1
expect_exit 1 rdma-stack apply
expect_output 'pfc on ens6: 3 -> 4 .the driver took it, but it reads back as 3'
core_knob forgets_pfc 0
core_knob dcbx 8
expect_left_alone 'the firmware owns it'
declare_for 6 'trust = pcp'
rdma-stack apply
expect prints pcp card 6 table
core_knob dcbx 9

step "ice: the whole table costs one reset, and taking it back keeps PFC"
declare_for 7 'trust = dscp'
core_knob traffic_classes 4
expect_left_alone 'only 4 traffic classes'
core_knob traffic_classes 8
core_knob dcbx 5
expect_left_alone 'not in IEEE mode'
core_knob dcbx 9
rdma-stack apply
expect equal "$(card 7 table) $(card 7 link_cycles)" "$default_table 1"
expect prints '' setting_findings
dcb pfc set dev ens7 prio-pfc 3:on
declare_for 7 'trust = pcp' 'pfc = 3'
rdma-stack apply
expect equal "$(card 7 table) $(lossless ens7)" 'pcp 3'

step "ice: an entry that the firmware did not take is no trust"
declare_for 7 'trust = dscp'
core_knob fails_late 1
expect_exit 1 rdma-stack apply
core_knob fails_late 0
expect prints 'setting-drift: trust on ens7 is pcp, not dscp' setting_findings

step "bnxt: PFC gets a traffic class of its own, unless the site has set ETS"
declare_for 8 'trust = dscp' 'pfc = 3'
core_knob dcbx 8
expect_left_alone 'the firmware owns it'
core_knob dcbx 9
rdma-stack apply
expect equal "$(card 8 table) $(lossless ens8)" "$default_table 3"
expect grep 'prio-tc 0:0 1:0 2:0 3:1 4:0' <(dcb ets show dev ens8 prio-tc)
declare_for 8 'pfc = 4,5'
rdma-stack apply
expect grep 'prio-tc 0:0 1:0 2:0 3:0 4:1 5:1' <(dcb ets show dev ens8 prio-tc)
dcb ets set dev ens8 tc-tsa all:strict 0:ets 1:ets tc-bw all:0 0:10 1:90 prio-tc all:0 3:1 7:2
site_classes=$(dcb ets show dev ens8)
declare_for 8 'pfc = 3'
rdma-stack apply
expect prints 3 lossless ens8
expect prints "$site_classes" dcb ets show dev ens8
declare_for 8 'pfc = 3,7'
expect_left_alone 'takes 2 lossless traffic classes, and the card has 1'

step "bnxt: firmware with no DSCP table"
dcb app flush dev ens8 dscp-prio
core_knob dscp_room 0
declare_for 8 'trust = dscp'
expect_exit 0 rdma-stack apply
expect_output 'warning: cannot set .*trust on ens8.*Operation not supported'
expect grep '^setting-unsupported: .*Operation not supported' <(setting_findings)
core_knob dscp_room 64
rdma-stack apply
expect prints '' setting_findings

step "mlx4 has PFC, but the kernel would only store its table"
declare_for 9 'trust = dscp'
expect_left_alone 'mlx4_en cannot trust DSCP'
dcb app add dev ens9 dscp-prio 26:3
expect_left_alone 'mlx4_en cannot trust DSCP'
declare_for 9 'pfc = 3'
rdma-stack apply
expect prints 3 lossless ens9

step "Another driver gets the table, which is not called set"
declare_for 10 'trust = dscp'
expect prints 'true unknown' jq -r '"\(.changed) \(.settings[].outcome)"' <(rdma-stack apply --json)
expect grep -q ' 26:3 ' <(dcb -N app show dev ens10 dscp-prio)
expect grep 'the driver stranger is not known to use it' <(setting_findings)

step "One switchdev device with four uplinks"
unplug_adapter 10
configure ''
set_lab_options 'switchdev=1 dcb_driver=mlx5' 'roce=1 switchdev=1'
reload_test_adapter
settle_settings
declare_for 6 'trust = dscp' 'pfc = 3'
rdma-stack apply
for slot in 6 7 8 9; do
    uplink=ens${slot}np$((slot - 6))
    expect equal "$(<"/sys/class/net/$uplink/card/table") $(lossless "$uplink")" "$default_table 3"
done
