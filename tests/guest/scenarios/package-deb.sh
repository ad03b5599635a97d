# shellcheck shell=bash
# guest: not-installed
# The life of the deb on a node where rdma-ndd has been at work.

deb=$(package_file 'rdma-stack_*.deb')
export DEBIAN_FRONTEND=noninteractive
run_rdma_ndd_with_site_format
expect not is_loaded ib_ipoib

step "When apt returns, the stack is loaded and the adapter named, in the site's format"
set_description ibp0s6 'localhost HCA-1'
expect_exit 0 apt-get install --yes "$deb"
expect_output 'copied the format "%h site %d" from rdma-ndd'
expect described ibp0s6 'node07 site ibp0s6'
expect is_loaded ib_ipoib
expect_only_our_watcher
expect prints '' dpkg --verify rdma-core
expect not systemctl is-enabled --quiet rdma-stack-wait.service

step "systemd finds no fault in the units"
expect_exit 0 systemd-analyze verify --man=no rdma-stack.service rdma-ndd.service rdma-stack-wait{,@ibp0s6}.service \
    rdma-stack-settings.{path,service}
expect equal "$output" ''

step "An upgrade restarts the watcher and nothing else, and does not copy the format again"
dpkg-deb --raw-extract "$deb" /tmp/later
sed -i 's/^Version: .*/&+later/' /tmp/later/DEBIAN/control
dpkg-deb -Znone --build /tmp/later /tmp/later.deb
mv /etc/rdma/rdma-stack.conf.d/10-rdma-ndd.conf /tmp
adapter_knob port_state 4
systemctl enable --now rdma-stack-wait@ibp0s6.service
systemd-run --unit job --property Requires=rdma-stack-wait@ibp0s6.service sleep 1000
job=$(systemctl show --property MainPID job.service)
expect_upgrade_keeps_everything dpkg --install /tmp/later.deb
expect test ! -e /etc/rdma/rdma-stack.conf.d/10-rdma-ndd.conf
mv /tmp/10-rdma-ndd.conf /etc/rdma/rdma-stack.conf.d

step "Removal gives the job back to rdma-ndd, and stops nothing that waited for the fabric"
dpkg --remove rdma-stack
expect_rdma_ndd_back_at_work
expect prints "$job" systemctl show --property MainPID job.service
systemctl stop job.service rdma-stack-wait@ibp0s6.service

step "The hooks that are left in /etc are silent, and ifup works"
expect test -e /etc/network/if-up.d/rdma-stack -a -e /etc/dhcp/dhclient-exit-hooks.d/rdma-stack
offer_lease node08
echo 'iface lan0 inet dhcp' >/tmp/interfaces
expect_exit 0 ifup --interfaces /tmp/interfaces lan0
expect not grep -q rdma-stack <<<"$output"
expect has_lease
ifdown --interfaces /tmp/interfaces lan0

step "A purge leaves nothing"
dpkg --purge rdma-stack
expect prints '' our_files
expect prints '' dpkg --verify rdma-core
