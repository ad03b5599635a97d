# shellcheck shell=bash
# An adapter is not written to under the kernel's name, also when the adapter before it had that name.

hostname node07
plug_adapter 6
eventually described ibp0s6 'node07 ibp0s6'
eventually test -e /run/rdma-stack/watched/ready
settle

rule=/etc/udev/rules.d/10-slow.rules
defer "rm -f $rule /run/go-on; udevadm control --reload"
echo 'SUBSYSTEM=="infiniband", KERNEL=="lab_*", ACTION=="add", PROGRAM="/bin/sh -c '\''touch /run/held; until rm /run/go-on; do sleep 0.1; done'\''"' >$rule
udevadm control --reload

plug_card 7
eventually rm /run/held
expect test -e /sys/class/infiniband/lab_0

step "The watcher leaves it alone until udev has reported it"
add_soft_roce other
eventually described other 'node07 other'
expect test -e "/run/rdma-stack/devices/$(stat -c %i /sys/class/infiniband/other).json"
expect test ! -e "/run/rdma-stack/devices/$(stat -c %i /sys/class/infiniband/lab_0).json"

step "A hook waits for its final name"
rdma-stack apply --hook dhclient
touch /run/go-on
eventually described ibp0s7 'node07 ibp0s7'
expect not grep lab_0 <(written_texts)
