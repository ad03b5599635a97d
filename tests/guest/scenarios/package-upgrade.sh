# shellcheck shell=bash
# guest: not-installed release timeout=600
# An upgrade from the last release's package, on a node with declared names, changes by hand, a site hook that has
# run, and a restart left pending.

dpkg-deb --fsys-tarfile "$(package_file 'rdma-stack_*.deb')" | tar --extract --to-stdout ./usr/bin/rdma-stack >/tmp/new

upgrade() {
    local watcher
    watcher=$(watcher_pid)
    dpkg --install "$(package_file 'rdma-stack_*.deb')"
    settle
    expect test "$(watcher_pid)" != "$watcher"
    expect cmp /tmp/new "/proc/$(watcher_pid)/exe"
}

# The slot of each device that the hook ran for, as often as it ran.
hooked_slots() { sed 's/^0000:00:0\(.\)\.0$/\1/' /run/hooked | sort | xargs; }

dpkg --install "$(package_file last-release.deb)"
defer 'rm -f /run/hooked'
configure "[device $(pci_address 7)]" 'format = %h storage' 'name = store0' \
    "[device $(pci_address 8)]" 'name = spare0' "[device $(pci_address 9)]" 'name = late0'
# shellcheck disable=SC2016 # for the hook
site_hook 50-note 'echo "$RDMA_PCI" >>/run/hooked'
plug_layered_adapters 6 7 8
take_lease node07
eventually described store0 'node07 storage'
eventually prints '6 7 8' hooked_slots
settle_settings
set_description ibp0s6 'rack 4'
rdma dev set spare0 name by_hand
eventually is_named 8 by_hand
ip -batch - <<END
link set ibs6 mtu 1500 up
link add blue link ibs6 type ipoib pkey 0x8001
link set blue up
address add 10.3.0.1/24 dev blue
route add 10.20.0.0/16 via 10.3.0.254
END
settle_settings
remember_state

step "The upgrade keeps names and descriptions, writes none, and runs no hook again"
writes=$(adapter_knob writes)
upgrade
settle_settings
expect described ibp0s6 'rack 4'
expect described store0 'node07 storage'
expect is_named 8 by_hand
expect prints "$writes" adapter_knob writes
expect prints '6 7 8' hooked_slots
expect_same_state
expect not grep hook- <<<"$(rdma-stack check 2>&1 || true)"

step "Only a new adapter gets the hook, also at the next apply"
plug_card 9
eventually is_named 9 late0
eventually prints '6 7 8 9' hooked_slots
expect is_named 8 by_hand
expect_exit 0 rdma-stack apply
settle_settings
expect is_named 8 spare0
expect described ibp0s6 'rack 4'
expect prints '6 7 8 9' hooked_slots
unplug_adapter 9

step "Back on the last release, a restart is killed with the driver unloaded"
dpkg --purge rdma-stack
: >/run/hooked
dpkg --install "$(package_file last-release.deb)"
eventually prints '6 7 8' hooked_slots
settle_settings
set_description ibp0s6 'rack 5'
remember_state
expect_exit 137 strike clone signal=KILL 5
expect prints 'load labhca' jq -r .step /run/rdma-stack/restart.json
expect not is_loaded labhca

step "The new release resumes it, and each device that returns gets the hook once"
upgrade
expect_exit 0 rdma-stack-restart --resume
settle_settings
expect described ibp0s6 'rack 5'
expect is_named 8 spare0
expect prints '6 6 7 7 8 8' hooked_slots
expect_same_state

step "Our own text still follows the host's name"
hostname node08
eventually described store0 'node08 storage'
expect described ibp0s6 'rack 5'
dpkg --purge rdma-stack
