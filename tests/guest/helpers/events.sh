# shellcheck shell=bash
# The paths by which an event reaches rdma-stack, each of which can be switched off, and DHCP leases.

off=/var/lib/guest/off

declare -gA path_files=(
    [udev]='/usr/lib/udev/rules.d/*-rdma-stack.rules'
    [dhclient]=/etc/dhcp/dhclient-exit-hooks.d/rdma-stack
    [ifup]=/etc/network/if-up.d/rdma-stack
    [dhcpcd]='/usr/lib/dhcpcd/dhcpcd-hooks/*-rdma-stack'
    [networkmanager]='/usr/lib/NetworkManager/dispatcher.d/*-rdma-stack'
    # Not ours: rdma-core's own module lists, and the units that load them.
    [rdma-core]=/etc/rdma/modules
)

# path_off NAME...: watcher, or a key of path_files.
path_off() {
    local name file
    for name; do
        [[ ! -e $off/$name ]] || continue
        if [[ $name == watcher ]]; then
            : >$off/watcher
            systemctl stop rdma-stack.service
        else
            file=$(compgen -G "${path_files[$name]}")
            echo "$file" >"$off/$name"
            mv "$file" "$off/$name.saved"
        fi
        [[ $name != udev ]] || udevadm control --reload
    done
}

# The watcher is only allowed to start again, not started.
path_on() {
    local name
    for name; do
        [[ -e $off/$name ]] || continue
        [[ $name == watcher ]] || mv -T "$off/$name.saved" "$(<"$off/$name")"
        rm "$off/$name"
        [[ $name != udev ]] || udevadm control --reload
    done
}

# only_path NAME: switches off all our other paths ("none" for all). The watcher, if named, is started.
only_path() {
    local name
    for name in udev watcher dhclient ifup dhcpcd networkmanager; do
        if [[ $name == "$1" ]]; then path_on "$name"; else path_off "$name"; fi
    done
    [[ $1 != watcher ]] || systemctl start rdma-stack.service
}

watcher_pid() { systemctl show --property MainPID --value rdma-stack.service; }

is_waiting_for_events() {
    local place=wchan
    [[ $(</proc/sys/kernel/osrelease) != 5.* ]] || place=stack # wchan reads 0 there
    # A pass that is due within 0.3 s takes the events until then along.
    ! grep -qsE '^it_value: \(0, ([1-9][0-9]{0,7}|[12][0-9]{8})\)' "/proc/$1/fdinfo"/* &&
        [[ $(<"/proc/$1/$place") == *poll* && ! $(<"/proc/$1/task/$1/children") ]]
}

# Returns when udev and the watcher have dealt with all that happened so far. Call it before checking that
# something did not happen.
settle() {
    udevadm settle
    local pid
    pid=$(watcher_pid)
    ((pid == 0)) || eventually is_waiting_for_events "$pid"
}

# Runs rdma-core's real daemon, which our drop-in otherwise stands down, as the unit real-rdma-ndd.
start_rdma_ndd() {
    defer 'systemctl stop real-rdma-ndd.service || true'
    systemd-run --quiet --collect --unit real-rdma-ndd --service-type notify /usr/sbin/rdma-ndd --systemd
}

# offer_lease NAME: a DHCP server, in a namespace at the far end of lan0, offers 192.0.2.7 and this host name.
offer_lease() {
    if [[ -e /run/netns/dhcp ]]; then
        stop_process /run/dnsmasq.pid
    else
        defer 'stop_process /run/dnsmasq.pid; ip netns delete dhcp'
        ip netns add dhcp
        ip link add lan0 type veth peer server netns dhcp
        ip -netns dhcp -batch - <<<$'address add 192.0.2.1/24 dev server\nlink set server up'
    fi
    ip netns exec dhcp dnsmasq --conf-file=/dev/null --port=0 --no-ping --leasefile-ro --dhcp-authoritative \
        --pid-file=/run/dnsmasq.pid --dhcp-range=192.0.2.7,192.0.2.7,1h --dhcp-option=option:router \
        --dhcp-option-force="12,$1"
}

# take_lease NAME: dhclient takes such a lease, runs its hooks, and is stopped.
take_lease() {
    offer_lease "$1"
    rm -f /run/dhclient.leases
    dhclient -1 -pf /run/dhclient.pid -lf /run/dhclient.leases lan0
    eventually test -s /run/dhclient.pid
    stop_process /run/dhclient.pid
}

has_lease() { [[ $(ip -4 -brief address show lan0) == *192.0.2.7/* ]]; }

# stop_process PID_FILE
stop_process() {
    [[ -s $1 ]] || return 0
    local pid
    pid=$(<"$1")
    kill "$pid" 2>/dev/null || true
    eventually test ! -e "/proc/$pid/fd/0"
    rm -f "$1"
}
