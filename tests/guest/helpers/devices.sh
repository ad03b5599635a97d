# shellcheck shell=bash
# The test adapter, soft RoCE and their descriptions.

# shellcheck disable=SC2034 # for scenarios
firmware_text='LH100 LabAdapter   Example Technologies'

pci_address() { printf '0000:00:%02x.0' "$1"; }

# Asks again while it waits, since QEMU refuses a slot that is still being ejected.
ask_qemu() {
    local request=$1 tries=0
    shift
    until "$@"; do
        ((tries < 600)) || fail "QEMU did not $request"
        ((tries++ % 30)) || echo "@@ $request" >/dev/hvc0
        sleep 0.1
    done
}

# plug_card [SLOT]: returns once the card is on the bus, while the driver and udev are still at work.
plug_card() { ask_qemu "plug ${1:-6}" test -e "/sys/bus/pci/devices/$(pci_address "${1:-6}")"; }

# plug_adapter [SLOT]: slots are 6 to 31. rdma-core names the adapter ibp0sSLOT, and udev its IPoIB interface ibsSLOT.
plug_adapter() {
    plug_card "${1:-6}"
    eventually compgen -G "/sys/bus/pci/devices/$(pci_address "${1:-6}")/infiniband/*/node_desc"
    udevadm settle
}

unplug_adapter() { ask_qemu "unplug ${1:-6}" test ! -e "/sys/bus/pci/devices/$(pci_address "${1:-6}")"; }

# adapter_knob NAME [VALUE]: reads or sets writes, fail_writes, stalled_slot, port_state or width, for all test adapters.
adapter_knob() {
    is_loaded labhca || modprobe labhca
    if (($# > 1)); then echo "$2" >"/sys/module/labhca/parameters/$1"; else echo "$(<"/sys/module/labhca/parameters/$1")"; fi
}

# Every text written to a test adapter in this scenario, in order, one a line.
written_texts() { dmesg --notime | sed -n 's/^labhca: .* described as "\(.*\)"$/\1/p'; }

# add_soft_roce NAME [INTERFACE]: by default on a new dummy interface, d-NAME.
add_soft_roce() {
    is_loaded rdma_rxe || modprobe rdma_rxe
    if (($# == 1)); then
        is_loaded dummy || modprobe dummy numdummies=0
        # udev would replace an address that the kernel chose, perhaps after the device has made its GUID of it.
        local address
        printf -v address '02:00:%02x:%02x:%02x:%02x' $((RANDOM % 256)) $((RANDOM % 256)) $((RANDOM % 256)) $((RANDOM % 256))
        ip link add "d-$1" up address "$address" type dummy
    fi
    rdma link add "$1" type rxe netdev "${2:-d-$1}"
}

description() { echo "$(<"/sys/class/infiniband/$1/node_desc")"; }

set_description() { printf %s "$2" >"/sys/class/infiniband/$1/node_desc"; }

# described DEVICE TEXT: a condition.
described() { [[ -e /sys/class/infiniband/$1 ]] && equal "$(<"/sys/class/infiniband/$1/node_desc")" "$2"; }

remove_all_devices() {
    local device
    for device in /sys/class/infiniband/*/parent; do
        [[ ! -e $device ]] || { device=${device%/*} && rdma link delete "${device##*/}"; }
    done
    for device in /sys/bus/pci/devices/0000:00:{0[6-9a-f],1?}.0; do
        [[ ! -e $device ]] || unplug_adapter $((16#${device: -4:2}))
    done
    udevadm settle
}

unload_module_and_holders() {
    local holder
    for holder in "/sys/module/$1/holders"/*; do
        [[ ! -e $holder ]] || unload_module_and_holders "${holder##*/}"
    done
    ! is_loaded "$1" || rmmod "$1"
}

# Modules stay loaded from one scenario to the next, to save time. A scenario about loading starts with this.
unload_rdma_modules() {
    remove_all_devices
    settle
    systemctl stop 'rdma-load-modules@*.service'
    unload_module_and_holders ib_core
}
