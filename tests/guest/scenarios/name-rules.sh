# shellcheck shell=bash
# The rules for descriptions, on a real kernel.

hostname node07
plug_adapter
eventually is_active rdma-stack.service
expect described ibp0s6 'node07 ibp0s6'

step "A rename"
rdma dev set ibp0s6 name fabric0
eventually described fabric0 'node07 fabric0'

step "A 63-character host loses its middle"
hostname "rack-$(printf 'x%.0s' {1..53})-0042"
eventually described fabric0 "rack-$(printf 'x%.0s' {1..22})~$(printf 'x%.0s' {1..22})-0042 fabric0"
eventually journal_has 'was shortened'

step "A failed write is reported and retried"
adapter_knob fail_writes 1
hostname node08
eventually journal_has 'fabric0: cannot write "node08 fabric0": Input/output error'
expect_exit 1 rdma-stack describe
adapter_knob fail_writes 0
eventually described fabric0 'node08 fabric0'

step "A late HCA-1 is repaired, also under an earlier name"
for mark in 'localhost HCA-1' 'node07 HCA-1'; do
    set_description fabric0 "$mark"
    eventually described fabric0 'node08 fabric0'
done

step "A description set by hand outlives a new host name, a rename and a restart of the watcher"
set_description fabric0 'rack 3, storage'
hostname node09
rdma dev set fabric0 name fabric1
systemctl restart rdma-stack.service
settle
expect described fabric1 'rack 3, storage'
expect_exit 0 rdma-stack status
expect_output override
rdma-stack describe --force
expect described fabric1 'node09 fabric1'
eventually journal_has '"rack 3, storage" -> "node09 fabric1"'

step "After a driver reload the firmware's text is no override"
watcher=$(watcher_pid)
path_off udev
rmmod labhca
modprobe labhca
eventually described ibp0s6 'node09 ibp0s6'
expect prints "$watcher" watcher_pid

step "A reload brings a new format"
configure '[description]' 'format = %h HCA-%n'
systemctl reload rdma-stack.service
eventually described ibp0s6 'node09 HCA-1'

step "A drop-in whose file system is not mounted renames nothing"
ln -sf /not/mounted.conf /etc/rdma/rdma-stack.conf.d/50-scenario.conf
expect_exit 2 rdma-stack apply
expect_output 'which does not exist'
expect described ibp0s6 'node09 HCA-1'

step "Neither another UTS namespace nor a container is published"
rm -r /etc/rdma/rdma-stack.conf.d
path_off watcher
unshare --uts sh -c 'hostname private && rdma-stack describe'
expect described ibp0s6 'node09 ibp0s6'
expect_exit 0 unshare --uts --pid --fork --mount-proc sh -c 'hostname container && rdma-stack describe --force'
expect_output 'in a container'
expect described ibp0s6 'node09 ibp0s6'

step "A watcher in a chroot does nothing"
defer 'umount --lazy /run/jail'
mkdir -p /run/jail
mount -t tmpfs jail /run/jail
mount --make-unbindable /run/jail
for directory in usr proc sys; do mount --mkdir --bind /$directory /run/jail/$directory; done
cp -P /lib /lib64 /run/jail
hostname node10
expect_exit 0 timeout 20 chroot /run/jail /usr/bin/rdma-stack watch
expect_output 'in a chroot'
expect described ibp0s6 'node09 ibp0s6'

step "Naming goes on while the state is read-only"
mount --bind -o ro /run/rdma-stack /run/rdma-stack
rdma-stack apply --hook test
expect described ibp0s6 'node10 ibp0s6'
hostname node11
expect_exit 0 rdma-stack describe
expect_output 'Read-only file system'
expect described ibp0s6 'node11 ibp0s6'
umount /run/rdma-stack
