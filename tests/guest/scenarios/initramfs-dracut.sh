# shellcheck shell=bash
# guest: own-boot adapter-at-boot initramfs=dracut
# A boot from an initramfs that dracut made, and one from the same initramfs with the adapter taken out.

if ((boot == 1)); then
    expect_good_build
    expect_good_boot
    unplug_adapter
    reboot_guest
fi

step "With no RDMA hardware our unit ran, loaded nothing, and made no pass of its own"
expect journal_has 'Finished .*RDMA kernel modules and device names'
expect not seen_in_initramfs ib_core
expect not is_loaded ib_core
expect not grep 'rdma-stack: ' <<<"$(dmesg)"

step "Nor does it wait for other devices"
boot_script_with_udev_stuck
expect not has_given_up
