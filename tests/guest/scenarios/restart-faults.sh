# shellcheck shell=bash
# guest: soak timeout=900
# A failure, and then a kill -9, at one step of each stage, or with SOAK at every step in turn.

hostname node07
path_off rdma-core
skip_udev_rules
plug_layered_adapters 6
rdma dev set ibp0s6 name storage
ip -batch - <<<$'link set ibs6 mtu 1500 up\nlink add blue link ibs6 type ipoib pkey 0x8001\nlink set blue up
address add 10.3.0.1/24 dev blue\nroute add 10.20.0.0/16 via 10.3.0.254'
eventually described storage 'node07 storage'
set_description storage 'set by hand'
remember_state

# strike_each_step [ARGUMENT...]: of that plan, except the kinds of step that an earlier plan had.
struck=' '
strike_each_step() {
    local action text number=0
    while read -r action text <&3; do
        number=$((number + 1))
        [[ ${SOAK-} || $action =~ ^(unload|restore-links|verify|bind|restore-settings)$ ]] || continue
        [[ $struck == *" $action "* ]] || strike_step $number "$text" "$@"
    done 3< <(rdma-stack-restart --dry-run --json "$@" | jq -r '.plan[] | .action + " " + .text' | tee /tmp/plan)
    expect test "$(wc -l </tmp/plan)" -ge 9
    struck+=$(cut -d' ' -f1 /tmp/plan | tr '\n' ' ')
}

strike_each_step

step "While it is pending, status says so, a new restart is refused, and load drops the deny list"
expect_exit 137 strike clone signal=KILL 4
expect test -e /run/modprobe.d/00-rdma-stack-restart.conf
expect_exit 0 rdma-stack status
expect_output --resume
expect_exit 3 rdma-stack-restart
expect_output 'an earlier restart did not finish'
rdma-stack load
expect test ! -e /run/modprobe.d/00-rdma-stack-restart.conf

step "A damaged journal is an error, and an intact one can be rolled back"
cp /run/rdma-stack/restart.json /tmp/journal
truncate --size 200 /run/rdma-stack/restart.json
expect_exit 2 rdma-stack-restart --resume
expect_output 'cannot use the restart journal /run/rdma-stack/restart.json.*--discard'
cp /tmp/journal /run/rdma-stack/restart.json
expect_exit 0 rdma-stack-restart --rollback --quiet
expect_same_state

step "A kill -9 inside a kernel call"
defer 'echo 0 >/sys/module/labcore/parameters/hang'
echo 1 >/sys/module/labcore/parameters/hang
rdma-stack-restart --quiet &
eventually prints going cat /sys/module/labhca/initstate
expect_exit 3 rdma-stack-restart
expect_output 'another restart is running'
kill -KILL $!
echo 0 >/sys/module/labcore/parameters/hang
expect_exit 0 rdma-stack-restart --resume --quiet
expect_same_state

step "SIGINT rolls back"
expect_exit 1 strike renameat signal=INT 4
expect_output 'Rolled back \(interrupted\)'
expect_same_state

step "SIGTERM ends a wait, and takes back the option that keeps the port down"
set_lab_options '' port_state=1
rdma-stack-restart >/tmp/output 2>&1 &
eventually grep -q 'wait for the ports' /tmp/output
kill -TERM $!
wait $! || true
expect grep 'Rolled back (interrupted), and all is back' /tmp/output
expect_same_state

step "A load that was skipped late in a restart is made good at its end"
rm /tmp/output
rdma-stack-restart >/tmp/output 2>&1 &
eventually grep -q 'wait for the ports' /tmp/output
configure '[modules]' 'extra = labpeer'
expect_exit 0 rdma-stack load
expect not is_loaded labpeer
adapter_knob port_state 4
wait $!
configure '[restart]' 'services = monitor'
expect rmmod labpeer

step "A restart of single devices, around a service"
add_soft_roce soft0
modprobe rdma_cm
eventually mkdir /sys/kernel/config/rdma_cm/soft0
echo 106 >/sys/kernel/config/rdma_cm/soft0/ports/1/default_roce_tos
rmdir /sys/kernel/config/rdma_cm/soft0
start_monitor_service
remember_state
strike_each_step --stop-services storage soft0
expect is_active monitor.service
for action in deny-modules unload load verify stop confirm-idle remove unbind bind restore-software-devices restore-settings start; do
    expect grep -qw -- $action <<<"$struck"
done
