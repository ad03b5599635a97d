# shellcheck shell=bash
# A link that flaps fails check for a while and is in the journal. What we do to the link ourselves is no flap.

# Time passes by a file on top of /proc/uptime.
uptime=100000
pass_time() { printf '%d.00 0.00\n' $((uptime += $1)) 1<>/run/fake-uptime; }
pass_time 0
defer 'umount /proc/uptime; rm /run/fake-uptime'
mount --bind /run/fake-uptime /proc/uptime

# A start would join a sample that is already under way.
sample_after() {
    pass_time "$1"
    systemctl restart rdma-stack-sample.service
}

logged() { journal_has "$1" --identifier rdma-stack; }

is_sound() {
    look_at_findings
    not found_any counter-limit && not found_any cannot-check
}

flap_infiniband() { for _ in 1 2 3; do adapter_knob port_state 1 && adapter_knob port_state 4; done; }
flap_roce() { for _ in 1 2 3; do ip link set ens6 carrier off && ip link set ens6 carrier on; done; }

hostname node07
hide_libibverbs
skip_udev_rules
plug_layered_adapters 6
rail='\(0000:00:06\.0, group rails, entry 0\)'

step "apply starts the timer"
expect not is_active rdma-stack-sample.timer
configure '[group rails]' "ports = $(pci_address 6)" 'limits = link_downed:2/1h symbol_error:120/1h'
expect_exit 0 rdma-stack apply
eventually is_active rdma-stack-sample.timer
sample_after 60
sample_after 300

step "InfiniBand flaps between two samples"
flap_infiniband
expect_exit 1 as_nobody rdma-stack check --quiet
expect_output 'link_downed rose by 3 in the last 1h; expected at most 2 \[counter-limit\]'
adapter_knob width 1
sample_after 60
adapter_knob width 2
eventually logged "^ibp0s6:1 $rail: link_downed rose by 3 to 3$"
expect logged "^ibp0s6:1 $rail was active at 100 Gb/s, and is now active at 25 Gb/s$"
sample_after 3540
expect not is_sound
sample_after 60
expect is_sound

step "A counter sticks"
adapter_knob symbol_error 70000
look_at_findings
expect found warning counter-saturated 'symbol_error is stuck at its maximum of 65535'
adapter_knob symbol_error 0

step "A device that is renamed during a sample has not gone"
defer 'adapter_knob stuck_slot 0'
adapter_knob stuck_slot 6
rdma-stack sample >/run/sampled 2>&1 &
eventually pgrep --full --runstates D 'rdma-stack sample'
rdma dev set ibp0s6 name renamed
adapter_knob stuck_slot 0
wait $!
rdma dev set renamed name ibp0s6
expect not grep -E 'is gone|appeared' /run/sampled
sample_after 60

step "The card comes back as a RoCE adapter, and is restarted"
unplug_adapter 6
sample_after 60
eventually logged "^ibp0s6:1 $rail is gone$"
use_roce_adapters
reload_test_adapter
plug_adapter 6
ip -batch - <<<$'link set ens6 up mtu 4200\naddress add 10.2.0.1/24 dev ens6'
configure '[group rails]' "ports = $(pci_address 6)" 'limits = link_downed:2/1h' 'mtu = 4200'
sample_after 60
eventually logged "^rocep0s6:1 $rail appeared"
sample_after 300
expect_exit 0 rdma-stack-restart
flap_roce
expect is_sound
sample_after 60
eventually logged "^rocep0s6:1 $rail was created anew"
sample_after 300
expect is_sound

step "A setting and a hook that flap"
echo 'pfc = 3' >>/etc/rdma/rdma-stack.conf.d/50-scenario.conf
expect_exit 0 rdma-stack apply
flap_roce
sample_after 60
sample_after 300
site_hook flap 'for i in 1 2 3; do ip link set ens6 carrier off; ip link set ens6 carrier on; done'
expect_exit 0 rdma-stack apply
sample_after 60
sample_after 300
expect is_sound

step "RoCE flaps"
flap_roce
sample_after 60
expect not is_sound
expect found error counter-limit 'link_downed \(the carrier of ens6\) rose by 3 '
eventually logged "^rocep0s6:1 $rail: carrier_down_count rose by 3 to [0-9]+$"
sample_after 3600
expect is_sound

step "mtu follows ip link"
expect not found_any expected-mtu
ip link set ens6 mtu 1500
look_at_findings
expect found error expected-mtu 'the MTU of ens6 is 1500; expected at least 4200'
expect_exit 0 rdma-stack status --verbose
expect_output 'pfc +3 on ens6.*Ethernet MTU +1500'

step "The timer stops with the last window"
configure ''
expect_exit 0 rdma-stack apply
eventually not is_active rdma-stack-sample.timer
