# shellcheck shell=bash
# One adapter restarts beside a job on another, and a call that hangs is abandoned.

hostname node07
path_off rdma-core
skip_udev_rules
plug_layered_adapters 6 7
add_addressed_soft_roce soft0 10.5.0.1
add_addressed_soft_roce soft1 10.5.1.1
ip -batch - <<<$'link set ibs6 up\naddress add 10.2.0.1/24 dev ibs6'
remember_state

start_job reader bash -c "exec sleep 999 3<'/dev/infiniband/$(basename /sys/bus/pci/devices/0000:00:07.0/infiniband_mad/umad*)'"
start_job server ibv_rc_pingpong -d soft0 -g 1 -n 1000000000 -s 64 -e
eventually grep -q ':4853 ' /proc/net/tcp /proc/net/tcp6
start_job client --nice 19 --property CPUQuota=10% ibv_rc_pingpong -d soft0 -g 1 -n 1000000000 -s 64 -e 127.0.0.1
packets() { echo "$(</sys/class/infiniband/soft0/ports/1/hw_counters/rcvd_pkts)"; }
has_more_packets_than() { (($(packets) > $1)); }
eventually has_more_packets_than 10

step "A job on another adapter runs on"
stays=$(identity_of /sys/class/infiniband/{ibp0s7,soft0} /sys/class/net/{ibs7,ens6} /sys/module/labhca)
old=$(identity_of /sys/class/infiniband/{ibp0s6,soft1})
expect_refusal 'unit reader.service' ibp0s7
expect_exit 0 rdma-stack-restart ibs6 soft1
expect prints "$stays" identity_of /sys/class/infiniband/{ibp0s7,soft0} /sys/class/net/{ibs7,ens6} /sys/module/labhca
expect not grep -xF "$old" <(identity_of /sys/class/infiniband/{ibp0s6,soft1})
eventually has_more_packets_than "$(packets)"
expect is_active server
systemctl stop client server reader
expect_same_state

step "A removal that hangs is abandoned and named, and --resume finishes once it has ended"
defer 'echo 0 >/sys/module/labcore/parameters/hang'
echo 1 >/sys/module/labcore/parameters/hang
expect_exit 1 rdma-stack-restart --step-timeout 5 ibp0s6
expect_output 'unbind labcore.rdma.6: no answer after 5 s.*Missing: the end of a kernel call that hangs, in pid [0-9]+'
expect_exit 3 rdma-stack-restart --resume --timeout 0
expect_output 'still hangs'
echo 0 >/sys/module/labcore/parameters/hang
expect_exit 0 rdma-stack-restart --resume
expect_same_state

step "What cannot be put back is named, and is put back once it can be"
adapter_knob fail_probe 1
expect_exit 1 rdma-stack-restart --timeout 0 ibp0s6 --json
expect prints 'device ibp0s6|link ibs6|address 10.2.0.1/24 on ibs6|route 10.2.0.0/24 dev ibs6 src 10.2.0.1' \
    jq -r '.missing | join("|")' <(sed -n '/^{/,/^}/p' <<<"$output")
adapter_knob fail_probe 0
expect_exit 0 rdma-stack-restart --resume
expect_same_state
