# shellcheck shell=bash
# Declared names beside rdma-core's rule and the kernel's own numbering.

# declare_names NAME...: from slot 6 on.
declare_names() {
    local slot=6 name lines=()
    for name; do
        lines+=("[device $(pci_address $slot)]" "name = $name")
        slot=$((slot + 1))
    done
    configure "${lines[@]}"
}

are_named() { is_named 6 "$1" && is_named 7 "$2" && is_named 8 "$3"; }

rebind_at_once() {
    local slot
    for slot; do pci_address "$slot" >/sys/bus/pci/drivers/labhca/unbind; done
    for slot; do pci_address "$slot" >/sys/bus/pci/drivers/labhca/bind; done
}

rebind() {
    rebind_at_once "$@"
    settle_settings
}

hostname node07
declare_names lab_1 lab_0
for slot in 6 7 8; do plug_card $slot; done
eventually name_in_slot 8
settle_settings

step "Declared names win, though the kernel gives them to others, and the rest are rdma-core's"
eventually are_named lab_1 lab_0 ibp0s8
expect not grep -E 'ibp0s[67]' <(written_texts)
rebind 8 7 6
eventually are_named lab_1 lab_0 ibp0s8

step "An edit waits for apply, also when udev replays the devices' events"
declare_names lab_rail0 lab_0 lab_rail2
udevadm trigger --action add --subsystem-match infiniband
settle_settings
eventually are_named lab_1 lab_0 ibp0s8
declare_names lab_1 lab_0

step "An undeclared device keeps a wanted name until rdma-core has renamed it, whoever makes the pass"
defer 'rm -f /run/udev/rules.d/*-late.rules /run/late-*; udevadm control --reload'
mkdir -p /run/udev/rules.d
in_slot_8="ACTION==\"add\", KERNELS==\"$(pci_address 8)\""
echo "$in_slot_8, PROGRAM=\"/bin/sh -c 'while [ -e /run/late-\$env{SUBSYSTEM} ]; do sleep 0.2; done'\"" \
    >/run/udev/rules.d/59-late.rules
echo "$in_slot_8, RUN+=\"/bin/touch /run/late-\$env{SUBSYSTEM}-done\"" >/run/udev/rules.d/99-late.rules
touch /run/late-net /run/late-infiniband
udevadm control --reload
rebind_at_once 8 7 6
eventually prints lab_1 name_in_slot 6
rm /run/late-net
eventually test -e /run/late-net-done
expect prints lab_0 name_in_slot 8
rdma-stack apply &
by_hand=$!
waits_or_is_done() { pgrep --parent "$(pgrep -d, --parent $by_hand)" udevadm || ! kill -0 $by_hand; }
eventually waits_or_is_done
expect prints lab_0 name_in_slot 8
rm /run/late-infiniband /run/udev/rules.d/*-late.rules
wait $by_hand
expect prints lab_0 name_in_slot 7
udevadm control --reload
settle_settings
eventually are_named lab_1 lab_0 ibp0s8

step "Two names swap, and three go round"
declare_names lab_0 lab_1
rdma-stack apply
expect are_named lab_0 lab_1 ibp0s8
declare_names lab_1 ibp0s8 lab_0
rdma-stack apply
expect are_named lab_1 ibp0s8 lab_0
settle_settings

step "A pass that is killed halfway is finished by the event of its last rename"
declare_names lab_0 lab_1 lab_2
rdma-stack apply
settle_settings
declare_names lab_1 lab_2 lab_0
renames() { grep --count 'name: .* -> ' <<<"$1"; }
expect prints 4 renames "$(rdma-stack apply --dry-run)"
# In the child that renames, two requests list the devices, and each of the next is a rename.
strace -f -o /run/trace -e trace=sendto -e inject=sendto:signal=KILL:when=5 rdma-stack apply --force || true
expect grep -q 'killed by SIGKILL' /run/trace
eventually are_named lab_1 lab_2 lab_0
eventually journal_has '^udev: lab_3: name: lab_3 -> '

step "Without rdma-core's rule, an undeclared device makes room, and a late one takes no name"
mask=/etc/udev/rules.d/60-rdma-persistent-naming.rules
defer "rm $mask; udevadm control --reload"
ln -s /dev/null $mask
udevadm control --reload
declare_names lab_0
pci_address 6 >/sys/bus/pci/drivers/labhca/unbind
settle_settings
expect is_named 8 lab_0
pci_address 6 >/sys/bus/pci/drivers/labhca/bind
eventually are_named lab_0 lab_2 lab_3
eventually journal_has 'lab_0 -> lab_3 .to make room'
rebind 7
expect is_named 6 lab_0
