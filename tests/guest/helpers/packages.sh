# shellcheck shell=bash
# For the scenarios that install rdma-stack themselves. ./dev guest builds the files they need.

# package_file GLOB
package_file() {
    compgen -G "/share/files/$1" || fail "no $1 in /share/files; run this scenario with ./dev guest [--release]"
}

has_process() { pgrep --exact "$1" >/dev/null; }

# Gives rdma-core's daemon a format and an option, as a site would, and waits for it to name an adapter.
run_rdma_ndd_with_site_format() {
    unload_rdma_modules
    defer 'rm -r /etc/systemd/system/rdma-ndd.service.d; systemctl daemon-reload'
    mkdir /etc/systemd/system/rdma-ndd.service.d
    printf '%s\n' '[Service]' 'Environment="RDMA_NDD_ND_FORMAT=%%h site %%d"' \
        ExecStart= 'ExecStart=/usr/sbin/rdma-ndd --systemd --debug' >/etc/systemd/system/rdma-ndd.service.d/site.conf
    systemctl daemon-reload
    hostname node07
    plug_adapter
    eventually described ibp0s6 'node07 site ibp0s6'
    expect has_process rdma-ndd
}

expect_only_our_watcher() {
    expect is_active rdma-stack.service
    expect is_active rdma-ndd.service
    expect not has_process rdma-ndd
}

expect_rdma_ndd_back_at_work() {
    expect not has_process rdma-stack
    expect has_process rdma-ndd
    hostname after
    eventually described ibp0s6 'after site ibp0s6'
}

# expect_upgrade_keeps_everything COMMAND...
expect_upgrade_keeps_everything() {
    local watcher modules interface writes
    echo '# Edited by the site.' >>/etc/rdma/rdma-stack.conf
    set_description ibp0s6 'set by hand'
    settle
    watcher=$(watcher_pid) modules=$(cut -d' ' -f1,6 /proc/modules) writes=$(adapter_knob writes)
    interface=$(</sys/class/net/ibs6/ifindex)

    expect_exit 0 "$@"
    settle
    expect_only_our_watcher
    expect test "$(watcher_pid)" != "$watcher"
    expect grep -q 'Edited by the site' /etc/rdma/rdma-stack.conf
    expect described ibp0s6 'set by hand'
    expect prints "$writes" adapter_knob writes
    expect prints "$modules" cut -d' ' -f1,6 /proc/modules
    expect prints "$interface" cat /sys/class/net/ibs6/ifindex
}

# Every path with our name in it, apart from the harness's own.
our_files() {
    find /etc /run /usr/{bin,sbin,libexec,lib/{systemd,udev,dhcpcd,NetworkManager,dracut}} /var/lib \
        /usr/share/{doc,man,bash-completion,initramfs-tools} \
        \( -name '*rdma-stack*' -o -name '*rdmastack*' \) -not -path '/var/lib/guest/*' -not -path '/run/systemd/*' -prune
}
