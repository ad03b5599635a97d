# shellcheck shell=bash
# guest: virtual-functions
# udev leaves virtual functions and soft devices to a running watcher, and does without one that is stuck or dead.

card=/sys/bus/pci/devices/0000:01:00.0

add_function() {
    local function
    function=$(readlink -f "$card/virtfn$1")
    echo labhca >"$function/driver_override"
    echo "${function##*/}" >/sys/bus/pci/drivers_probe
    udevadm settle
}
is_function_named() {
    local device
    device=$(ls "$card/virtfn$1/infiniband")
    described "$device" "node07 $device"
}

hostname node07
path_off rdma-core
modprobe -a nvme labhca
echo 0 >$card/sriov_drivers_autoprobe
eventually sh -c "echo 5 >$card/sriov_numvfs"

step "The first device of its kind has its modules and its description when udev is done"
add_function 0
expect is_loaded ib_ipoib
expect is_function_named 0
add_soft_roce first
settle
eventually is_active rdma-stack.service
add_soft_roce second
eventually described second 'node07 second'

step "Later ones are named by the watcher, and udev starts no program"
add_function 1
add_soft_roce later
eventually is_function_named 1
eventually described later 'node07 later'
eventually journal_has '^later: .* -> "node07 later"'
eventually journal_has '^ibp1s0f0v1: .* -> "node07 ibp1s0f0v1"'

step "The watcher is stuck"
watcher=$(watcher_pid)
settle
kill -STOP "$watcher"
add_function 2
add_soft_roce stuck
eventually journal_has '^background: stuck: .* -> "node07 stuck"'
eventually is_function_named 2

step "A module is missing: the event loads it"
rmmod ib_umad
add_function 3
expect is_loaded ib_umad

step "The watcher is dead"
# shellcheck disable=SC2154 # from events.sh
: >"$off/watcher"
kill -KILL "$watcher"
eventually test ! -e /run/rdma-stack/watched
add_function 4
expect is_function_named 4
eventually journal_has '^udev: ibp1s0f0v4: '
