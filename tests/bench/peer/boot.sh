# shellcheck shell=bash disable=SC2154 # the runner sets boot
# guest: own-boot adapter-at-boot
# From systemd's start until the adapter is named and its IPoIB interface has its final name, by the kernel's log.

rounds=7
sides=(rdma-stack rdma-core)

is_up() { described ibp0s6 'node07 ibp0s6' && [[ -e /sys/class/net/ibs6 ]]; }
median() { sort -n "/var/lib/guest/$1" | sed -n "$((rounds / 2 + 1))p"; }

if ((boot == 1)); then
    echo node07 >/etc/hostname
    # rdma-core picks modules by the driver's name, and would load no IPoIB for ours.
    echo 'SUBSYSTEM=="infiniband", DRIVERS=="labhca", ENV{ID_RDMA_INFINIBAND}="1"' >/etc/udev/rules.d/76-labhca.rules
else
    # This script starts while the boot is still going on, and must not take its CPU.
    until is_up 2>/dev/null; do sleep 1; done
    start=$(systemctl show -P UserspaceTimestampMonotonic)
    dmesg | grep -E 'described as "node07 ibp0s6"|ibs6: renamed from' | tr -d '[]' |
        awk -v start="$start" '!seen[$2]++ { last = $1 } END { printf "%d\n", last * 1000 - start / 1000 }' \
            >>"/var/lib/guest/${sides[boot % 2]}"
fi
if ((boot <= 2 * rounds)); then
    /share/files/use "${sides[(boot + 1) % 2]}"
    reboot_guest
fi
for side in "${sides[@]}"; do
    echo "boot, $side: $(sort -n "/var/lib/guest/$side" | xargs)"
done
echo "@row boot $(median rdma-stack) $(median rdma-core)"
