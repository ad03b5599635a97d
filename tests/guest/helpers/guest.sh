# shellcheck shell=bash
# The guest as a whole. Each scenario starts with no RDMA device, the host name localhost, no watcher, no state,
# the shipped configuration, and every event path on.

# defer COMMAND: runs this shell text after the scenario, however that ends. The last one deferred runs first.
defer() { echo "$*" >>/run/guest-deferred; }

# configure LINE...: writes a drop-in for rdma-stack.conf.
configure() {
    mkdir -p /etc/rdma/rdma-stack.conf.d
    printf '%s\n' "$@" >/etc/rdma/rdma-stack.conf.d/50-scenario.conf
}

# recipe GUIDE HEADING LANGUAGE: the first such block of code under that heading in docs/GUIDE.md.
recipe() {
    awk -v heading="## $2" -v fence="\`\`\`$3" '
        inside && /^```/ { exit }
        inside { print }
        /^## / { wanted = $0 == heading }
        wanted && $0 == fence { inside = 1 }
        END { exit !inside }' "/share/docs/$1.md"
}

# Reboots with the same disk and cards. The scenario then runs again from its top, with $boot one higher.
reboot_guest() {
    touch /run/guest-reboot
    exit
}

reset_guest() {
    local command commands=() file
    [[ ! -e /run/guest-deferred ]] || mapfile -t commands < <(tac /run/guest-deferred)
    for command in "${commands[@]}"; do
        eval "$command"
    done
    remove_all_devices
    for file in /sys/class/net/d-*; do
        [[ ! -e $file ]] || ip link delete "${file##*/}"
    done
    # shellcheck disable=SC2154 # from events.sh
    path_on watcher "${!path_files[@]}"
    systemctl stop 'rdma-stack*.path' 'rdma-stack*.timer' 'rdma-stack*.service' systemd-hostnamed.service
    systemctl reset-failed

    ! mountpoint -q /run/rdma-stack || umount /run/rdma-stack
    # udev would never again look into a modprobe.d that it once found missing.
    rm -rf /run/guest-deferred /run/rdma-stack /etc/{hostname,rdma,modprobe.d/*} /run/modprobe.d
    cp -a /var/lib/guest/{rdma,modprobe.d} /etc
    echo localhost >/proc/sys/kernel/hostname
    if is_loaded labhca; then
        adapter_knob writes 0
        adapter_knob fail_writes 0
        adapter_knob port_state 2
        adapter_knob width 2
        adapter_knob link_downed 0
        adapter_knob symbol_error 0
    fi
    dmesg --clear
}
