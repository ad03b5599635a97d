# shellcheck shell=bash
# Declared settings and site hooks, read back with other tools than ours.

hooks=/etc/rdma/rdma-stack.hooks.d

# From the next load on, the test adapter in slot N is the RoCE device rocep0sN on ensN.
use_roce_adapters() { set_lab_options '' roce=1; }

name_in_slot() { ls "/sys/bus/pci/devices/$(pci_address "$1")/infiniband"; }

# is_named SLOT NAME: by the kernel, and in its description.
is_named() {
    equal "$(name_in_slot "$1")" "$2" && rdma dev show "$2" >/dev/null && described "$2" "$(hostname) $2"
}

# cm_default DEVICE mode|tos [VALUE]
cm_default() {
    local directory=/sys/kernel/config/rdma_cm/$1
    mkdir "$directory" || return
    if (($# > 2)); then echo "$3" >"$directory/ports/1/default_roce_$2"; else echo "$(<"$directory/ports/1/default_roce_$2")"; fi
    rmdir "$directory"
}

# The dcb of iproute2 6.1 fails with "Protocol error" if a new second begins between its read and its write.
dcb() { command dcb "$@" || command dcb "$@"; }

# site_hook NAME LINE...
site_hook() {
    mkdir -p $hooks
    printf '%s\n' '#!/bin/sh' "${@:2}" >"$hooks/.new"
    chmod 755 $hooks/.new
    mv $hooks/.new "$hooks/$1"
}

background_is_idle() {
    [[ ! -e /run/rdma-stack/unfinished && $(systemctl show -P ActiveState rdma-stack-settings.service) == inactive ]]
}

settle_settings() {
    settle
    eventually background_is_idle
}
