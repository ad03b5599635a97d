# shellcheck shell=bash disable=SC2016 # the hook expands its own variables
# apply disturbs no device that a job is using. The card is of mlx5's kind, and has soft RoCE on its interface.

link=ens6
log=/run/rdma-stack/hook.log

link_cycles() { echo "$(<"/sys/class/net/$link/card/link_cycles")"; }
has_pfc() { [[ $(dcb pfc show dev "$link" prio-pfc) == *" $1:on"* ]]; }
declare_soft() { configure "[device node-guid=$guid]" "$@"; }
outcomes() { { rdma-stack apply --json "$@" || true; } | jq -r '[(.settings[] | .key + "=" + .outcome), .obstacles[].id] | join(" ")'; }
advice_on() { { rdma-stack check --json || true; } | jq -r --arg id "$1" '.findings[] | select(.id == $id) | .message + ": " + .advice'; }

start_verbs_program() {
    start_job pingpong --uid nobody ibv_rc_pingpong -d "$1" -g 0
    eventually has_open pingpong uverbs
}

hostname node07
skip_udev_rules rdma-hw-modules
defer "rm -f $lab_options; remove_all_devices; reload_test_adapter"
set_lab_options dcb_driver=mlx5 roce=1
reload_test_adapter
modprobe ib_umad
plug_adapter 6
ip link set "$link" up
add_soft_roce soft0 "$link"
guid=$(</sys/class/infiniband/soft0/node_guid)
settle_settings

step "Under a verbs program, a new name and a new pfc wait, and the rest is set"
start_verbs_program soft0
declare_soft 'name = soft_rail0' 'pfc = 3' 'roce-tos = 106'
expect_exit 3 rdma-stack apply --dry-run
expect prints 0 cm_default soft0 tos
expect_exit 3 rdma-stack apply
expect_output "pid $(main_pid pingpong) \(ibv_rc_pingpong, user nobody, unit pingpong.service\) holds uverbs[0-9] on soft0"
expect prints 106 cm_default soft0 tos
expect prints 'name=refused pfc=refused process' outcomes
expect grep 'name is soft0, not soft_rail0: .*in use by pid [0-9]* (ibv_rc_pingpong)' <(advice_on setting-drift)

step "No event does what apply refused"
udevadm trigger --action add --subsystem-match infiniband --subsystem-match net
settle_settings
expect described soft0 'node07 soft0'
expect prints 0 link_cycles

step "Once the program has ended, apply changes both"
systemctl stop pingpong
expect prints 'name=set pfc=set' outcomes
expect described soft_rail0 'node07 soft_rail0'
expect has_pfc 3

step "A name that it had is put back, and --force goes on"
start_verbs_program soft_rail0
rdma dev set soft_rail0 name mine
expect prints 'name=set' outcomes
set_description soft_rail0 'set by hand'
declare_soft 'name = soft_rail0' 'pfc = 4'
expect prints 'pfc=set' outcomes --force
expect has_pfc 4
expect described soft_rail0 'set by hand'

step "A restart of the card's own RDMA device writes no pfc under the job either"
cycles=$(link_cycles)
configure "[device $(pci_address 6)]" 'pfc = 6'
expect_exit 0 rdma-stack-restart "$(pci_address 6)"
settle_settings
expect has_pfc 4
expect prints "$cycles" link_cycles

step "A service of the stack is no user"
declare_soft 'name = soft_rail0' 'pfc = 5' '[restart]' 'services = pingpong'
expect prints 'pfc=set' outcomes
systemctl stop pingpong

step "An edited hook runs again, but not for a device in use"
configure ''
site_hook 10-log "echo one \$RDMA_DEVICE >>$log"
rdma-stack apply
expect prints 2 grep --count '^one' $log
touch "$hooks/10-log"
expect prints '' rdma-stack apply
start_verbs_program soft_rail0
site_hook 10-log "echo two \$RDMA_DEVICE >>$log"
expect prints 2 grep --count 'edited' <(advice_on hook-pending)
expect_exit 3 rdma-stack apply --dry-run
expect_output 'the hook 10-log would run'
expect not grep '^two' $log
expect_exit 3 rdma-stack apply
expect_output 'soft_rail0: the hook 10-log .*in use by pid'
settle_settings
expect prints 1 grep --count '^two' $log
expect grep 'in use by pid' <(advice_on hook-pending)
systemctl stop pingpong
rdma-stack apply
expect prints 2 grep --count '^two' $log
expect prints '' advice_on hook-pending

step "A hook that failed is not tried again under a job"
site_hook 10-log "echo three \$RDMA_DEVICE >>$log" 'exit 1'
expect_exit 1 rdma-stack apply
start_verbs_program soft_rail0
expect_exit 1 rdma-stack apply
expect prints 1 grep --count '^three soft_rail0' $log

step "Nor does a hook run under a job once the device's record is lost"
rm /run/rdma-stack/devices/*.json
expect_exit 1 rdma-stack apply
expect_output 'refused soft_rail0: the hook 10-log .in use by pid'
expect prints 1 grep --count '^three soft_rail0' $log
systemctl stop pingpong
rm "$hooks/10-log"

step "After rdma-core's rename, a device in use gets the name that it had, not one that apply refused"
configure "[device $(pci_address 6)]" 'name = lab_rail0'
rdma-stack apply
start_monitor_service
configure "[device $(pci_address 6)]" 'name = lab_rail1'
expect_exit 3 rdma-stack apply
udevadm trigger --action add --subsystem-match infiniband
settle_settings
expect is_named 6 lab_rail0
