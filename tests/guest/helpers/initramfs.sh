# shellcheck shell=bash
# What must hold of an initramfs from either builder. boot/build-initramfs has the site's configuration.

seen_in_initramfs() { grep -qw "$1" /run/seen-in-initramfs; }

expect_good_build() {
    step "Unasked, the builder packs nothing of ours. Asked, it reports the faults"
    expect grep -q udevadm /share/files/unasked
    expect not grep -E 'rdma-stack|etc/rdma|ib_ipoib' /share/files/unasked
    expect grep -q 'has no module ib_absent' /share/files/builder-said
    expect grep -q 'faults.conf:4' /share/files/builder-said
}

expect_good_boot() {
    step "Before the network, the stack was loaded and the device had its name; the faults were logged"
    cat /run/seen-in-initramfs
    expect seen_in_initramfs /sys/class/infiniband/lab_rail0
    expect seen_in_initramfs '/sys/class/net/ib[s0-9]*'
    expect seen_in_initramfs /sys/module/ib_umad
    expect journal_has 'no module ib_absent' --priority err
    expect journal_has 'faults.conf:4' --priority err

    step "The real system takes over, with no second rename and no localhost"
    eventually is_active rdma-stack.service
    settle
    expect prints lab_rail0 ls /sys/class/infiniband
    expect test ! -e /run/renamed
    expect prints 0 adapter_knob writes
    eventually prints lab_rail0 cat /run/hooked
    expect prints '' systemctl --failed --no-legend
    expect not journal_has 'ordering cycle'
    take_lease node07
    settle
    expect prints 'node07 lab_rail0' written_texts
}

# Runs the initramfs's script with a limit of 2 s, while udev never settles.
boot_script_with_udev_stuck() {
    udevadm control --stop-exec-queue
    echo change >/sys/class/net/lo/uevent
    expect_exit 0 timeout 30 /usr/libexec/rdma-stack/initramfs-boot 2
    udevadm control --start-exec-queue
}

has_given_up() { dmesg | grep 'rdma-stack: the RDMA stack is not ready after 2 s' >/dev/null; }
