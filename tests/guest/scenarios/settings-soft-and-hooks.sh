# shellcheck shell=bash disable=SC2016 # the hooks expand their own variables
# A soft device follows its interface on a host with no other RDMA hardware, and a bad site hook stops nothing.

hostname node07
path_off watcher
unload_rdma_modules
is_loaded dummy || modprobe dummy numdummies=0
configure '[soft rxe0]' 'netdev = d-soft'
site_hook 50-good 'echo "$RDMA_DEVICE:$RDMA_PCI:$RDMA_NETDEVS" >>/run/rdma-stack/good'

step "It comes with its interface, and again when that returns"
ip link add d-other type dummy
udevadm settle
expect not is_loaded ib_core
for round in 1 2; do
    ip link add d-soft up type dummy
    eventually described rxe0 'node07 rxe0'
    expect grep -q 'rxe0/1 .* netdev d-soft' <(rdma link)
    eventually prints $round grep --count '^rxe0::d-soft$' /run/rdma-stack/good
    ((round == 2)) || { ip link delete d-soft && eventually test ! -e /sys/class/infiniband/rxe0; }
done
settle_settings

step "One that was deleted by hand waits for apply, and we delete none"
rdma link delete rxe0
rdma-stack apply --hook dhclient
expect_exit 1 rdma-stack check
expect_output 'the rxe device on d-soft is missing .setting-drift'
rdma-stack apply
configure '[soft siw0]' 'netdev = d-other' 'type = siw'
expect_exit 0 rdma-stack apply
expect_output 'siw'
expect described rxe0 'node07 rxe0'
settle_settings

step "Hooks that fail, flood, hang or are open to others"
configure ''
site_hook 10-fails 'echo "no such switch"; exit 3'
site_hook 20-floods yes
site_hook 30-open 'touch /run/rdma-stack/open'
chmod g+w /etc/rdma/rdma-stack.hooks.d/30-open
site_hook 40-hangs 'echo $$ >/run/rdma-stack/hanging; exec sleep 600'
add_soft_roce late
eventually test -s /run/rdma-stack/hanging
udevadm settle --timeout 20
hostname node08
rdma-stack apply --hook dhclient
expect described late 'node08 late'
# The time limit is a unit test's to wait for.
rm /etc/rdma/rdma-stack.hooks.d/40-hangs
kill "$(</run/rdma-stack/hanging)"
eventually grep -q '^late:' /run/rdma-stack/good
settle_settings
expect test ! -e /run/rdma-stack/open
eventually journal_has 'late: the hook 10-fails exited with 3; it printed "no such switch"'
eventually journal_has 'the hook 40-hangs was ended by signal 15'
expect_exit 1 runuser -u nobody -- rdma-stack check --strict
expect_output '10-fails exited with 3 .hook-failed.*20-floods printed more than 1 MiB.*30-open is not run, because others'

step "apply tries again those that failed, and no other"
rm /etc/rdma/rdma-stack.hooks.d/{20-floods,30-open}
site_hook 10-fails true
expect_exit 0 rdma-stack apply
expect_output 'late: the hook 10-fails ran'
expect prints 1 grep --count '^late:' /run/rdma-stack/good
expect not grep hook-failed <(rdma-stack check || true)
