# shellcheck shell=bash
# guest: own-boot adapter-at-boot initramfs=initramfs-tools
# A boot from an initramfs that initramfs-tools made, with klibc alone.

expect_good_build
expect_good_boot

step "A driver that hangs delays the boot only up to the limit"
boot_script_with_udev_stuck
expect has_given_up
