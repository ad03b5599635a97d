# shellcheck shell=bash disable=SC2016,SC2154 # the hooks expand their own variables, and the helpers set lab_options
# guest: own-boot timeout=400
# Names, settings, soft devices and hooks stay due until they are done, whatever comes in between.

log=/var/lib/guest/hook.log
drop_in=/etc/rdma/rdma-stack.conf.d/50-scenario.conf
service=rdma-stack-settings.service

unbind() { echo "labcore.rdma.$1" >/sys/bus/auxiliary/drivers/labhca.rdma/unbind; }
bind() { echo "labcore.rdma.$1" >/sys/bus/auxiliary/drivers/labhca.rdma/bind; }
renew() {
    local slot
    for slot; do unbind "$slot"; done
    : >$log
    for slot; do bind "$slot"; done
}
has_class() { equal "$(<"/sys/class/infiniband/$(name_in_slot "$1")/tc/1/traffic_class")" "Global tclass=$2"; }
check_says() { (rdma-stack check --verbose || true) | grep -E -- "$1" >/dev/null; }

hostname node07
use_roce_adapters

step "rdma_cm arrives after the driver, as under openibd"
path_off rdma-core
configure '[modules]' 'manage = no' '[device roce]' 'roce-tos = 106'
modprobe labhca
plug_adapter 6
plug_adapter 7
settle_settings
expect not is_loaded rdma_cm
modprobe rdma_cm
eventually prints 106 cm_default rocep0s6 tos
settle_settings
expect prints 106 cm_default rocep0s7 tos
path_on rdma-core

step "A hook that hangs holds up no other device's, and is run again after a kill, but only once"
configure ''
site_hook 10-slow "echo \$RDMA_DEVICE >>$log" '[ $RDMA_DEVICE != rocep0s6 ] || exec sleep 25'
site_hook 20-next "echo next \$RDMA_DEVICE >>$log"
renew 6 7
within=20 eventually grep -q 'next rocep0s7' $log
expect not grep 'next rocep0s6' $log
systemctl kill --signal=KILL $service
eventually prints 2 grep --count '^rocep0s6' $log
systemctl kill --signal=KILL $service
eventually grep -q 'next rocep0s6' $log
settle_settings
expect prints 2 grep --count '^rocep0s6' $log
expect prints 1 grep --count '^rocep0s7' $log
expect check_says '10-slow was killed twice'

step "The service is stopped during a hook"
site_hook 10-slow "echo \$RDMA_DEVICE >>$log" 'sleep 2'
renew 6 7
eventually test -s $log
systemctl stop $service || true
eventually prints 2 grep --count '^next' $log
settle_settings
expect prints 4 grep --count . $log

step "A request that comes as the service ends is made anew, for path units that would miss it"
defer "rm -rf /run/systemd/system/$service.d; systemctl daemon-reload"
mkdir -p /run/systemd/system/$service.d
printf '[Service]\nExecStart=/bin/touch -d yesterday /run/rdma-stack/unfinished\n' >/run/systemd/system/$service.d/late.conf
systemctl daemon-reload
systemctl stop rdma-stack-settings.path
systemctl start $service
expect test -n "$(find /run/rdma-stack/unfinished -mmin -10)"
rm -r /run/systemd/system/$service.d
systemctl daemon-reload
systemctl start rdma-stack-settings.path
settle_settings

step "The configuration is a dangling link when a device appears"
rm "$hooks"/*
site_hook 10-log "echo \$RDMA_DEVICE >>$log"
ln -sf /root/site/rdma.conf $drop_in
renew 6
settle_settings
expect test ! -s $log
mkdir /root/site
printf '%s\n' "[device $(pci_address 6)]" 'name = lab_rail0' '[device lab_rail0]' 'traffic-class = 96' >/root/site/rdma.conf
eventually test -s $log
settle_settings
expect is_named 6 lab_rail0
expect has_class 6 96
expect prints lab_rail0 cat $log

step "A device in a namespace holds a declared name"
eventually rdma system set netns exclusive
ip netns add pod
unbind 6
rdma dev set rocep0s7 name lab_rail0
settle_settings
rdma dev set lab_rail0 netns pod
: >$log
bind 6
eventually test -s $log
settle_settings
expect prints rocep0s6 cat $log
ip netns delete pod
eventually grep -qx lab_rail0 $log
settle_settings
expect is_named 6 lab_rail0
expect has_class 6 96

step "The target of a link gains a soft device, and then its interface appears"
rm "$hooks"/*
: >/root/site/rdma.conf
eventually test -e /run/rdma-stack/watched/ready
printf '%s\n' '[soft rxe0]' 'netdev = d-soft' >/root/site/rdma.conf
eventually test ! -e /run/rdma-stack/watched/ready
is_loaded dummy || modprobe dummy numdummies=0
ip link add d-soft up type dummy
eventually described rxe0 'node07 rxe0'

step "Its interface is deleted and added while a verbs program holds the old device"
settle_settings
old=$(stat -c %i /sys/class/infiniband/rxe0)
ibv_asyncwatch -d rxe0 >/dev/null &
program=$!
eventually sh -c "ls -l /proc/$program/fd | grep infinibandevent"
# It returns only when the old device has gone.
ip link delete d-soft &
eventually test ! -e /sys/class/net/d-soft
ip link add d-soft up type dummy
settle_settings
expect prints "$old" stat -c %i /sys/class/infiniband/rxe0
kill $program
eventually sh -c 'rdma link | grep -q "rxe0/1 .* netdev d-soft"'
eventually described rxe0 'node07 rxe0'
settle_settings

step "A file that only its owner can read, and that is not root"
printf '%s\n' '[description]' 'format = %h private %d' >/root/site/rdma.conf
chown nobody /root/site/rdma.conf
chmod 600 /root/site/rdma.conf
hostname node08
eventually described rxe0 'node08 private rxe0'
rm $drop_in

step "A hook fails, and leaves no room in /run to say so"
systemctl stop rdma-stack.service rdma-stack-settings.path
mount -t tmpfs -o size=256k,mode=755 small /run/rdma-stack
defer 'systemctl stop rdma-stack-settings.path'
rdma-stack apply --quiet
site_hook 10-full 'while :; do cat /dev/zero >>/run/rdma-stack/ballast; sleep 0.01; done 2>/dev/null &' \
    'echo $! >/run/filler' 'sleep 0.5' 'exit 3'
expect_exit 1 rdma-stack apply rxe0
kill "$(</run/filler)"
rm /run/rdma-stack/ballast
expect_exit 1 rdma-stack apply rxe0
expect_output 'the hook 10-full exited with 3'
kill "$(</run/filler)"
rm /run/rdma-stack/ballast "$hooks"/*

step "The state directory is read-only"
touch /run/rdma-stack/unfinished
mount -o remount,ro /run/rdma-stack
systemctl start rdma-stack-settings.path
eventually journal_has 'cannot remove /run/rdma-stack/unfinished'
sleep 3
expect prints 1 grep --count 'cannot remove' <(journalctl --boot --output cat)
mount -o remount,rw /run/rdma-stack
eventually background_is_idle
