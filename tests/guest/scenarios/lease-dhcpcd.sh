# shellcheck shell=bash
# dhcpcd names the adapters: through its hook alone, and through the watcher where its unit's sandbox stops the hook.

plug_adapter
add_soft_roce rxe0
defer 'systemctl stop dhcpcd.service; cp /var/lib/guest/dhcpcd.conf /etc; rm -f /var/lib/dhcpcd/*.lease'
cp /etc/dhcpcd.conf /var/lib/guest
printf '%s\n' 'allowinterfaces lan0' ipv4only noarp nodelay 'nohook resolv.conf' >>/etc/dhcpcd.conf

step "The hook alone"
only_path dhcpcd
offer_lease node07
dhcpcd --oneshot --nobackground lan0
expect has_lease
expect described ibp0s6 'node07 ibp0s6'
expect described rxe0 'node07 rxe0'

step "A full name comes before the plain one, also over DHCPv6"
hostname localhost
hook=/usr/lib/dhcpcd/dhcpcd-hooks/70-rdma-stack
reason=BOUND new_host_name=plain new_fqdn=four.example.com sh -ec ". $hook"
expect described rxe0 'four rxe0'
reason=BOUND6 new_dhcp6_fqdn=six.example.com sh -ec ". $hook"
expect described rxe0 'six rxe0'

step "dhcpcd.service, with the watcher"
hostname localhost
ip address flush dev lan0
rm /var/lib/dhcpcd/*.lease
path_on watcher
systemctl start rdma-stack.service
offer_lease node08
systemctl start dhcpcd.service
eventually described ibp0s6 'node08 ibp0s6'
eventually described rxe0 'node08 rxe0'
expect has_lease
expect not journal_has . --identifier rdma-stack --priority warning
