# shellcheck shell=bash
# guest: adapter-at-boot
# The main job: a machine boots with an adapter and no name, then takes a lease.

step "Before the lease the stack is loaded, and nothing is published"
eventually is_active rdma-stack.service
settle
expect is_loaded ib_ipoib
expect described ibp0s6 "$firmware_text"

step "The lease names the adapter, in one write"
take_lease node07
expect described ibp0s6 'node07 ibp0s6'
settle
expect prints 'node07 ibp0s6' written_texts
eventually journal_has "\"$firmware_text\" -> \"node07 ibp0s6\""

step "Events that change nothing cause no write"
take_lease node07
hostname node07
hostnamectl set-hostname node07
IFACE=lan0 /etc/network/if-up.d/rdma-stack
udevadm trigger --subsystem-match infiniband
systemctl reload rdma-stack.service
systemctl restart rdma-stack.service
rdma-stack apply
settle
expect prints 1 adapter_knob writes

step "The host name falls back to localhost, and a second adapter is plugged in"
hostname localhost
plug_adapter 7
settle
expect prints $'node07 ibp0s6\nnode07 ibp0s7' written_texts
