# shellcheck shell=bash
# guest: not-installed release
# The life of the rpm. The guest is Debian, so rpm knows of no other package and must skip its dependency check.

rpm=(rpm --nodeps --dbpath /tmp/rpmdb)
run_rdma_ndd_with_site_format

step "When rpm returns, the stack is loaded and the adapter named, in the site's format"
set_description ibp0s6 'localhost HCA-1'
expect_exit 0 "${rpm[@]}" --install "$(package_file 'rdma-stack-[0-9]*_64.rpm')"
expect_output 'copied the format'
expect not grep -q 'scriptlet failed' <<<"$output"
expect described ibp0s6 'node07 site ibp0s6'
expect is_loaded ib_ipoib
expect_only_our_watcher

step "A new adapter is named, and so is every adapter when the host is renamed"
plug_adapter 7
expect described ibp0s7 'node07 site ibp0s7'
hostname node08
eventually described ibp0s6 'node08 site ibp0s6'
eventually described ibp0s7 'node08 site ibp0s7'

step "With the watcher off, a lease comes through the hook, called as Red Hat's dhclient-script calls it"
cat >/tmp/dhclient-script <<'END'
#!/bin/bash
ip link set "$interface" up
for script in /etc/dhcp/dhclient.d/*.sh; do
    [[ -x $script ]] || continue
    source "$script"
    case $reason in
    BOUND | RENEW | REBIND | REBOOT | TIMEOUT) action=config ;;
    EXPIRE | FAIL | RELEASE | STOP) action=restore ;;
    *) continue ;;
    esac
    "$(basename "$script" .sh)_$action" || exit
done
echo "$reason" >>/tmp/dhclient-script.finished
END
chmod +x /tmp/dhclient-script
path_off watcher
hostname localhost
offer_lease node09
dhclient -1 -sf /tmp/dhclient-script -pf /run/dhclient.pid -lf /tmp/leases lan0
expect described ibp0s6 'node09 site ibp0s6'
expect prints $'PREINIT\nBOUND' cat /tmp/dhclient-script.finished
eventually test -s /run/dhclient.pid
stop_process /run/dhclient.pid
for reason in TIMEOUT EXPIRE; do
    interface=lan0 reason=$reason new_host_name=stale /tmp/dhclient-script
done
expect prints $'PREINIT\nBOUND\nTIMEOUT\nEXPIRE' cat /tmp/dhclient-script.finished
expect described ibp0s6 'node09 site ibp0s6'
path_on watcher
systemctl start rdma-stack.service

step "An upgrade restarts the watcher and nothing else"
expect_upgrade_keeps_everything "${rpm[@]}" --upgrade "$(package_file later.rpm)"
expect not grep -q 'scriptlet failed' <<<"$output"

step "Erasing gives the job back to rdma-ndd, and leaves only what the site configured"
expect_exit 0 "${rpm[@]}" --erase rdma-stack
expect not grep -q 'scriptlet failed' <<<"$output"
expect_rdma_ndd_back_at_work
rm -r /etc/rdma/rdma-stack.conf.{rpmsave,d}
expect prints '' our_files
