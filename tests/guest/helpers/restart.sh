# shellcheck shell=bash
# For the scenarios about rdma-stack-restart.

lab_options=/etc/modprobe.d/lab.conf

# set_lab_options CORE_OPTIONS DRIVER_OPTIONS: on top of layered adapters with active ports.
set_lab_options() { printf '%s\n' "options labcore layered=1 $1" "options labhca port_state=4 $2" >$lab_options; }

parameter() { echo "$(<"/sys/module/$1/parameters/$2")"; }

reload_test_adapter() {
    unload_module_and_holders labcore
    # udev may be the first to load the driver, and reads the options anew only if their directory has changed.
    touch /etc/modprobe.d
    udevadm control --reload
    modprobe labhca
}

# plug_layered_adapters SLOT...: like mlx5, each has a core driver, and an Ethernet port, ensSLOT.
plug_layered_adapters() {
    local slot
    defer "rm -f $lab_options /run/modprobe.d/*; remove_all_devices; reload_test_adapter"
    set_lab_options '' ''
    reload_test_adapter
    for slot; do plug_card "$slot"; done
    for slot; do eventually test -e "/sys/class/net/ibs$slot"; done
    udevadm settle
}

# skip_udev_rules [NAME...]: of other packages, beside ifupdown's and NetworkManager's. They start several programs for
# each new link, which would take much of a scenario's time. restart-storm runs under all of them.
skip_udev_rules() {
    local name rule
    defer 'find /run/udev/rules.d -lname /dev/null -delete; udevadm control --reload'
    mkdir -p /run/udev/rules.d
    for name in ifupdown 'nm-*' "$@"; do
        for rule in $(compgen -G "/usr/lib/udev/rules.d/*-$name.rules" || true); do
            ln -s /dev/null "/run/udev/rules.d/${rule##*/}"
        done
    done
    udevadm control --reload
}

add_namespace() {
    defer "ip netns delete $1"
    ip netns add "$1"
}

# remove_links_afterwards NAME...
remove_links_afterwards() { defer "for link in $*; do ip link delete \$link 2>/dev/null || true; done"; }

# state_in [IP_OPTION...]: without interface indexes, timers, and the queue pair in an IPoIB address.
# A bond of IPoIB links has no address of its own until a member has a carrier.
state_in() {
    ip "$@" -details -oneline -batch - <<<$'link\naddress\nroute show table all\nneighbour show nud permanent' |
        sed -E 's/^[0-9]+: //; s/@if[0-9]+//; s/(_timer|_lft) +[0-9.]+(sec)?/\1/g; s/ (port_no|port_id|designated_port) \S+//g' |
        sed -E 's/(infiniband|perm_hwaddr|permaddr) (..)(:..){3}((:..){16})/\1 \2\4/g; s/ link_failure_count [0-9]+//' |
        sed -E '/,MASTER,/s/infiniband \S+//; s/qdisc \S+//; s/LOWERLAYERDOWN/DOWN/' | sort
}

# All that a restart must put back, read with other tools than ours.
host_state() {
    local namespace
    cut -d' ' -f1 /proc/modules | sort
    rdma -b - <<<$'system\ndev\nlink' | sed -E 's/^[0-9]+: //' | sort
    grep -s '' /sys/class/infiniband/*/node_desc /sys/class/net/*/{mode,parent} /proc/sys/net/ipv4/{conf/*/{rp_filter,arp_ignore},neigh/*/*_ms} || true
    state_in
    for namespace in /run/netns/*; do
        [[ ! -e $namespace ]] || state_in -netns "${namespace##*/}"
    done
}

has_no_tentative_address() { [[ $(ip -6 address show tentative && ip -all netns exec ip -6 address show tentative) != *LOWER_UP* ]]; }

# The kernel notes a missing carrier up to a second after the link came up.
has_no_undecided_link() { ! ip -oneline link | grep ',UP> .* state UNKNOWN' >/dev/null; }

remember_state() {
    settle
    eventually has_no_undecided_link
    eventually has_no_tentative_address
    host_state >/tmp/state-before
}

is_as_remembered() { host_state | diff /tmp/state-before - >&2; }

# Carriers and IPv6 addresses take a moment.
expect_same_state() {
    within=15 eventually is_as_remembered
    expect test ! -e /run/rdma-stack/restart.json
    expect not compgen -G '/run/modprobe.d/*rdma-stack*'
    expect not compgen -G '/run/udev/rules.d/*rdma-stack*'
}

# Changes whenever a module is loaded or a device is registered anew.
identity_of() { stat -L -c %i "$@"; }

# expect_refusal REGEX [ARGUMENT...]
expect_refusal() {
    local before
    before=$(identity_of /sys/class/infiniband/*)
    expect_exit 3 rdma-stack-restart "${@:2}"
    expect_output "$1"
    expect prints "$before" identity_of /sys/class/infiniband/*
}

# strike SYSTEM_CALL FAULT NUMBER [ARGUMENT...]: a restart with a fault in that call. Each step is one fork, and the
# journal is renamed into place before it, so strace can strike at each from outside.
strike() { strace -qq -o /dev/null -e "trace=$1" -e "inject=$1:$2:when=$3" rdma-stack-restart --quiet "${@:4}"; }

# strike_step NUMBER TEXT [ARGUMENT...]: a failure, and then a kill -9, at that step of the plan.
strike_step() {
    local fork=$(($1 + 1)) text=$2 # the first fork only looks
    step "A failure at: $text"
    expect_exit 1 strike clone error=EAGAIN $fork "${@:3}"
    expect_output "Rolled back \(could not $text: .*all is back"
    expect_same_state

    step "A kill -9 at: $text"
    expect_exit 137 strike clone signal=KILL $fork "${@:3}"
    expect prints "$text" jq -r .step /run/rdma-stack/restart.json
    expect_exit 0 rdma-stack-restart --resume --quiet
    expect_same_state
}

# start_job UNIT COMMAND...: in a unit of its own, until the scenario ends.
start_job() {
    defer "systemctl stop $1 2>/dev/null || true"
    systemd-run --quiet --collect --unit "$@"
}

main_pid() { systemctl show --property MainPID --value "$1"; }

has_open() { [[ $(ls -l "/proc/$(main_pid "$1")/fd") == *"$2"* ]]; }

# monitor.service holds umad0. Unlike a job's unit, it can be started again.
start_monitor_service() {
    defer 'systemctl stop monitor.service; rm -f /run/systemd/system/monitor.service'
    printf '[Service]\nExecStart=/bin/bash -c "exec sleep 999 3</dev/infiniband/umad0"\n' >/run/systemd/system/monitor.service
    systemctl start monitor.service
    eventually has_open monitor umad0
}

# add_addressed_soft_roce NAME ADDRESS
add_addressed_soft_roce() {
    add_soft_roce "$1"
    ip address add "$2/24" dev "d-$1"
}

# A tunnel's module would otherwise leave a link such as gre0 in every namespace, for the later scenarios.
allow_tunnels() { echo 2 >/proc/sys/net/core/fb_tunnels_only_for_init_net; }

# expect_clean_restart [ARGUMENT...]: a restart that has nothing to name.
expect_clean_restart() {
    expect_exit 0 rdma-stack-restart "$@"
    expect_output 'Restarted, and all is back'
    expect_same_state
}

# restart_under_random_networks SEEDS SEEDS_IN_A_SOAK: on two layered adapters. FIRST_SEED and SEEDS choose others.
restart_under_random_networks() {
    local seeds=$1
    [[ ! ${SOAK-} ]] || seeds=$2
    only_path none
    skip_udev_rules systemd rdma-{hw-modules,ulp-modules,ndd} srp_daemon iwpmd
    allow_tunnels
    modprobe bonding max_bonds=0
    # The judge lists the bridges' tables also under a VXLAN alone.
    modprobe bridge
    modprobe dummy numdummies=0
    modprobe ifb numifbs=0
    python3 /opt/tests/helpers/random_networks.py "${FIRST_SEED:-5}" "${SEEDS:-$seeds}"
}
