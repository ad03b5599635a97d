# shellcheck shell=bash
# guest: virtual-functions
# udev leaves virtual functions and soft devices to a running watcher, and does without one that is dead.

card=/sys/bus/pci/devices/0000:01:00.0
ready=/run/rdma-stack/watched/ready

add_function() {
    local function
    function=$(readlink -f "$card/virtfn$1")
    echo labhca >"$function/driver_override"
    echo "${function##*/}" >/sys/bus/pci/drivers_probe
    udevadm settle
}
function_name() { ls "$card/virtfn$1/infiniband"; }
is_named() { described "$1" "node07 $1"; }

# was_named_by PREFIX DEVICE: the watcher's messages have no prefix.
was_named_by() { is_named "$2" && journal_has "^$1$2: .* -> \"node07 $2\""; }

hostname node07
modprobe -a nvme labhca
echo 0 >$card/sriov_drivers_autoprobe
eventually sh -c "echo 5 >$card/sriov_numvfs"

step "No watcher runs yet, so the first device has its modules and its description when udev is done"
add_function 0
expect is_loaded ib_ipoib
expect is_named "$(function_name 0)"
eventually is_active rdma-stack.service
eventually test -e $ready

step "Later ones are named by the watcher"
add_function 1
add_soft_roce later
eventually was_named_by '' "$(function_name 1)"
eventually was_named_by '' later

step "The watcher is stuck: udev starts no program for these, and the watcher names them when it goes on"
watcher=$(watcher_pid)
settle
kill -STOP "$watcher"
add_function 2
add_soft_roce stuck
add_soft_roce chosen
udevadm settle
set_description chosen 'set by a script'
expect not is_named stuck
kill -CONT "$watcher"
eventually was_named_by '' "$(function_name 2)"
eventually was_named_by '' stuck
expect described chosen 'set by a script'

step "A module is missing: the watcher loads it"
settle
rmmod ib_umad
add_function 3
eventually is_loaded ib_umad

step "A name that was declared a moment ago is set in the event"
settle
ip link add d-early address 02:00:00:00:00:07 type dummy
configure '[device guid=0x000000fffe000007]' 'name = declared'
settle
kill -STOP "$watcher"
add_soft_roce early d-early
udevadm settle
expect test -e /sys/class/infiniband/declared
rm /etc/rdma/rdma-stack.conf.d/50-scenario.conf
rdma-stack apply --quiet

step "Once nothing is declared, the watcher takes over again"
expect test ! -e $ready
kill -CONT "$watcher"
eventually test -e $ready

step "The watcher is dead"
: >"$off/watcher"
kill -KILL "$watcher"
eventually test ! -e /run/rdma-stack/watched
add_function 4
expect is_named "$(function_name 4)"
eventually was_named_by 'udev: ' "$(function_name 4)"
add_soft_roce last
udevadm settle
expect is_named last
