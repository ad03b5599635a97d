# shellcheck shell=bash
# Every path names an adapter with the others off.

only_path none
plug_adapter
expect described ibp0s6 "$firmware_text"

step dhclient
only_path dhclient
take_lease by-dhclient
expect described ibp0s6 'by-dhclient ibp0s6'

step "A hostile name in a lease is refused, and the hook succeeds"
hostname localhost
# shellcheck disable=SC2016 # it must stay text
for name in '$(touch /run/owned)' "a'b\"c" $'a\nb' --force "$(printf 'x%.0s' {1..300})"; do
    expect env reason=BOUND new_host_name="$name" sh -ec '. /etc/dhcp/dhclient-exit-hooks.d/rdma-stack'
done
expect described ibp0s6 'by-dhclient ibp0s6'
take_lease under_score
expect has_lease
eventually journal_has 'refused the lease.s host name "--force"'
eventually journal_has 'refused the lease.s host name "a.x0ab"'
expect test ! -e /run/owned
expect not grep -vxE '(by-dhclient|under_score) ibp0s6' <<<"$(written_texts)"
hostname localhost

step if-up.d
only_path ifup
hostname by-ifup
ip link add d-ifup type dummy
echo 'iface d-ifup inet manual' >/run/interfaces
defer 'ifdown --interfaces /run/interfaces d-ifup'
ifup --interfaces /run/interfaces d-ifup
expect described ibp0s6 'by-ifup ibp0s6'

step "udev, whose own host name is the one from early boot"
only_path udev
hostname by-udev
expect not prints by-udev nsenter --uts --target "$(systemctl show -P MainPID systemd-udevd.service)" hostname
plug_adapter 7
expect described ibp0s7 'by-udev ibp0s7'
expect described ibp0s6 'by-ifup ibp0s6'

step "Plain hostname"
only_path watcher
hostname by-hostname
eventually described ibp0s6 'by-hostname ibp0s6'

step "hostnamectl, with the kernel's host name hidden from the watcher's poll"
hide_hostname_file_from_watcher
hostnamectl set-hostname by-hostnamectl
eventually described ibp0s6 'by-hostnamectl ibp0s6'

step "The same after D-Bus has restarted"
watcher=$(watcher_pid)
systemctl restart dbus.service
systemctl stop systemd-hostnamed.service
eventually is_on_the_bus "$watcher"
settle
hostnamectl set-hostname after-restart
eventually described ibp0s6 'after-restart ibp0s6'
expect prints "$watcher" watcher_pid

expect not grep -q localhost <<<"$(written_texts)"
