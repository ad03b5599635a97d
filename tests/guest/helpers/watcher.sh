# shellcheck shell=bash
# Looking at the watcher from outside.

# Switches off the watcher's poll on the kernel's host name, which leaves it hostnamed's signal.
hide_hostname_file_from_watcher() {
    defer 'rm -r /run/systemd/system/rdma-stack.service.d; systemctl daemon-reload'
    mkdir -p /run/systemd/system/rdma-stack.service.d
    printf '[Service]\nInaccessiblePaths=/proc/sys/kernel/hostname\n' >/run/systemd/system/rdma-stack.service.d/hide.conf
    systemctl daemon-reload
    systemctl restart rdma-stack.service
    eventually journal_has 'cannot poll /proc/sys/kernel/hostname'
    eventually is_on_the_bus "$(watcher_pid)"
    settle
}

is_on_the_bus() { busctl list --unique --no-legend | awk -v pid="$1" '$2 == pid { found = 1 } END { exit !found }'; }
