# shellcheck shell=bash
# guest: not-installed release
# An upgrade from the last release's package, on a node with a description set by hand and a restart left pending.

dpkg --install "$(package_file last-release.deb)"
configure '[device 0000:00:07.0]' 'format = %h storage'
plug_layered_adapters 6 7
take_lease node07
eventually described ibp0s7 'node07 storage'
set_description ibp0s6 'rack 4'
ip -batch - <<END
link set ibs6 mtu 1500 up
link add blue link ibs6 type ipoib pkey 0x8001
link set blue up
address add 10.3.0.1/24 dev blue
route add 10.20.0.0/16 via 10.3.0.254
END
settle
remember_state
dpkg-deb --fsys-tarfile "$(package_file 'rdma-stack_*.deb')" | tar --extract --to-stdout ./usr/bin/rdma-stack >/tmp/new

upgrade() {
    local watcher
    watcher=$(watcher_pid)
    dpkg --install "$(package_file 'rdma-stack_*.deb')"
    settle
    expect test "$(watcher_pid)" != "$watcher"
    expect cmp /tmp/new "/proc/$(watcher_pid)/exe"
}

step "The upgrade keeps the description, and writes none"
writes=$(adapter_knob writes)
upgrade
expect described ibp0s6 'rack 4'
expect prints "$writes" adapter_knob writes
expect_same_state

step "The release's restart is killed with the driver unloaded, and the upgrade resumes it"
dpkg --install "$(package_file last-release.deb)"
expect_exit 137 strike clone signal=KILL 5
expect prints 'load labhca' jq -r .step /run/rdma-stack/restart.json
expect not is_loaded labhca
upgrade
expect_exit 0 rdma-stack-restart --resume
expect described ibp0s6 'rack 4'
expect_same_state

step "Our own text still follows the host's name"
hostname node08
eventually described ibp0s7 'node08 storage'
expect described ibp0s6 'rack 4'
dpkg --purge rdma-stack
