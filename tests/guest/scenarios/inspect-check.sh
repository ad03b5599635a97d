# shellcheck shell=bash
# check raises findings on a real kernel, and drops each when its cause is gone.

hostname node07
adapter_knob port_state 4
plug_adapter
add_soft_roce rxe0
eventually is_active rdma-stack.service
settle
look_at_findings rxe0
expect found warning gid-missing 'only link-local'
ip address add 10.1.2.7/24 dev d-rxe0
eventually rdma-stack find 10.1.2.7 --print gid-index

step "A healthy host prints one line, also for a user, but the test adapter has no verbs provider"
expect_exit 0 rdma-stack check --strict rxe0
expect_output '^No problems found\.$'
expect_exit 0 as_nobody rdma-stack check --strict --quiet --ignore memlock-low,verbs-provider-missing
expect_output '^$'
look_at_findings
expect found warning verbs-provider-missing ibp0s6
expect not found warning verbs-provider-missing rxe0

step "A low memlock limit is a warning for a user, and libibverbs' own warning stays out of the output"
expect_exit 1 prlimit --memlock=16384 setpriv --reuid nobody rdma-stack check --strict --quiet rxe0
expect_output '^warning: this process may lock only 16 KiB of memory \[memlock-low\]$'

step "Port states and width"
adapter_knob port_state 2
adapter_knob width 1
look_at_findings
expect found error port-init 'ibp0s6:1.*subnet manager'
expect found warning link-1x '25 Gb/s'
adapter_knob port_state 1
look_at_findings
expect found warning port-down 'no infiniband port'
expect not found_any link-1x
expect_exit 1 rdma-stack check --quiet ibp0s6
expect_output 'port is down.*\[port-down\]'
adapter_knob width 2
adapter_knob port_state 4

step "IPoIB: nobody answers the join, a child is in no partition of the port, and netmasks disagree"
ip -batch - <<'END'
link set ibs6 up
link add link ibs6 name inside type ipoib pkey 0x8001
link add link ibs6 name outside type ipoib pkey 0x8002
address add 10.1.0.7/16 dev ibs6
END
look_at_findings
expect found error ipoib-no-carrier ibs6
expect found warning ipoib-pkey-missing 'outside uses P_Key 0x8002'
expect not found warning ipoib-pkey-missing inside
expect found warning subnet-overlap '10.1.0.7/16 on ibs6'

step "RoCE: a bond has lost a link, and shares a subnet with another port"
defer 'ip link delete bond5'
ip -batch - <<'END'
link add bond5 up type bond mode active-backup miimon 100
link add d-left master bond5 type dummy
link add d-right master bond5 type dummy
link set d-right down
address add 10.1.2.8/24 dev bond5
END
add_soft_roce rxe1 bond5
look_at_findings
expect found warning bond-degraded 'd-right is down'
expect found warning arp-flux 'd-rxe0, bond5'
ip link set d-right up
echo 1 | tee /proc/sys/net/ipv4/conf/{d-rxe0,bond5}/arp_ignore
look_at_findings
expect not found_any bond-degraded
expect not found_any arp-flux

step "Descriptions, with no watcher to repair them"
expect not found_any watcher-not-running
only_path none
path_off rdma-core
set_description ibp0s6 'node07 HCA-1'
set_description rxe0 'rack 4 storage'
look_at_findings
expect found warning watcher-not-running
expect found warning description-wrong '"node07 HCA-1", not "node07 ibp0s6"'
expect not found warning description-wrong rxe0
adapter_knob fail_writes 1
expect_exit 1 rdma-stack describe
look_at_findings
expect found warning description-wrong 'write failed: Input/output error'
adapter_knob fail_writes 0
rdma-stack describe

step "Modules: not loaded, deny-listed, missing, and built for another kernel"
rmmod ib_ipoib ib_umad rdma_ucm
echo 'blacklist rdma_ucm' >/etc/modprobe.d/scenario.conf
configure '[modules]' 'extra = ib_absent'
module=$(modinfo --filename ib_umad)
xz --decompress --stdout --force "$module" | sed 's/vermagic=[0-9]/vermagic=0/' >/run/other-kernel.ko
defer "umount $module; rm /run/other-kernel.ko"
mount --bind /run/other-kernel.ko "$module"
look_at_findings
expect not found_any description-wrong
expect found error module-not-loaded ib_ipoib
expect found warning ipoib-missing ibp0s6:1
expect found warning module-denied rdma_ucm
expect found error module-missing ib_absent
expect found error module-wrong-kernel 'ib_umad.*built for kernel 0\.'
expect not is_loaded ib_ipoib

step "Looking does not load ib_uverbs, though libibverbs would"
remove_all_devices
unload_module_and_holders ib_uverbs
plug_adapter
expect_exit 0 rdma-stack status --verbose
look_at_findings
expect found error module-not-loaded ib_uverbs
expect not is_loaded ib_uverbs
