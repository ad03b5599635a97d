# shellcheck shell=bash
# A stock Debian node: ifup runs dhclient, and every path is on. Together they write each description once.

plug_adapter
add_soft_roce rxe0
eventually is_active rdma-stack.service

step "After a timeout, dhclient passes the name of a recorded lease, which is not taken"
reason=TIMEOUT new_host_name=stale sh -c '. /etc/dhcp/dhclient-exit-hooks.d/rdma-stack'
expect prints '' written_texts

step "A real lease"
offer_lease node07
echo 'iface lan0 inet dhcp' >/tmp/interfaces

defer 'ifdown --interfaces /tmp/interfaces lan0'
ifup --interfaces /tmp/interfaces lan0
expect has_lease
expect described ibp0s6 'node07 ibp0s6'
expect described rxe0 'node07 rxe0'
settle
expect prints 'node07 ibp0s6' written_texts
