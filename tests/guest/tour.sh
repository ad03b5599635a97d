# shellcheck shell=bash
# What ./dev try --vm shows.

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

echo "A machine has booted without a name. It gets an InfiniBand adapter and a soft RoCE device."
plug_adapter
adapter_knob port_state 4
add_soft_roce rxe0
settle
show rdma-stack status

printf '\n%s\n' "dhclient takes a lease, which names it node07."
take_lease node07
eventually described ibp0s6 'node07 ibp0s6'
show rdma-stack status
echo
