# shellcheck shell=bash
# guest: own-boot adapter-at-boot not-installed without-systemd
# On a node with udev and another init, the install, the rules and the hooks do the job without a watcher.

expect test ! -e /run/systemd/system
eventually described ibp0s6 "$firmware_text"

step "The install loads the stack, and has no name to write yet"
dpkg --install "$(package_file 'rdma-stack_*.deb')"
expect is_loaded ib_ipoib
expect described ibp0s6 "$firmware_text"

step "A lease names the adapter"
take_lease node07
expect described ibp0s6 'node07 ibp0s6'

step "udev names a new one"
plug_adapter 7
expect described ibp0s7 'node07 ibp0s7'
expect not has_process rdma-stack
