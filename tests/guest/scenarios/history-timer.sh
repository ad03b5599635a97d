# shellcheck shell=bash
# guest: own-boot adapter-at-boot soak
# The timer runs from boot where a limit over a time is declared, and nowhere else.

last_sample() { awk '$1 == "boot" { print $3 }' /run/rdma-stack/history; }
has_sample_after() { (($(last_sample) > $1)); }
sample_is_over() { [[ $(systemctl show -P ActiveState rdma-stack-sample.service) == inactive ]]; }

eventually test -e /run/rdma-stack/history
eventually sample_is_over
expect prints '' systemctl --failed --no-legend

if ((boot == 1)); then
    step "A container takes no sample"
    expect_exit 1 unshare --uts --pid --fork --mount-proc rdma-stack sample
    expect_output 'no sample was taken'

    step "A limit on a total needs no timer"
    configure '[group rails]' "ports = $(pci_address 6)" 'limits = link_downed:3'
    expect_exit 0 rdma-stack apply
    expect not is_active rdma-stack-sample.timer
    configure '[group rails]' "ports = $(pci_address 6)" 'limits = link_downed:3/1h'
    reboot_guest
fi

step "After a reboot with a window"
eventually is_active rdma-stack-sample.timer
expect prints disabled systemctl is-enabled rdma-stack-sample.timer
if [[ ${SOAK-} ]]; then
    step "It samples every minute, and logs nothing while nothing changes"
    sleep 10
    cursor=$(journalctl --lines 0 --show-cursor --quiet | sed 's/^-- cursor: //')
    within=75 eventually has_sample_after "$(last_sample)"
    eventually sample_is_over
    expect not grep -i sample <(journalctl --after-cursor "$cursor" --output cat)
fi
