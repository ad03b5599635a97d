# shellcheck shell=bash
# A declared adapter that a pod has taken is no lost one, and a monitoring pod sees all that the host sees.

hostname node07
hide_libibverbs
plug_layered_adapters 6 7
defer 'unload_rdma_modules'
eventually rdma system set netns exclusive
configure '[group rails]' "ports = $(pci_address 6) $(pci_address 7)" 'count = 2' 'rate = 100'
add_namespace pod
ip netns attach host 1
defer 'ip netns delete host'

expect_healthy() {
    expect_exit 0 as_nobody rdma-stack wait --timeout 0
    expect_exit 0 as_nobody rdma-stack check --verbose
}

expect_healthy
expect prints exclusive jq -r .namespace_mode <(as_nobody rdma-stack status --json)

step "It moves into the pod and back, while check runs again and again"
keep_checking() {
    until [[ -e /tmp/moved ]]; do as_nobody rdma-stack check --quiet; done
}
defer 'rm -f /tmp/moved'
keep_checking &
checker=$!
rdma dev set ibp0s7 netns pod
expect not test -e /sys/class/infiniband/ibp0s7
expect_healthy
expect_output 'entry 1 .*ibp0s7 is in another network namespace.*port-elsewhere'
expect_exit 0 as_nobody rdma-stack status @rails
expect_output 'ibp0s7 +elsewhere'
expect prints ibp0s6:1 rdma-stack find @rails
ip netns exec pod rdma dev set ibp0s7 netns host
eventually test -e /sys/class/infiniband/ibp0s7
settle
expect_healthy
expect not grep port-elsewhere <<<"$output"
touch /tmp/moved
wait $checker

step "It is unplugged while the pod has it"
rdma dev set ibp0s7 netns pod
expect_healthy
unplug_adapter 7
expect_exit 1 as_nobody rdma-stack check
expect_output 'entry 1 .*no port was found.*expected-port'
expect_exit 1 as_nobody rdma-stack wait --timeout 0

step "A declared port that libibverbs does not list is an error"
configure '[group rails]' "ports = $(pci_address 6)"
show_libibverbs
look_at_findings
expect found error verbs-provider-missing 'ibp0s6:1: group rails'

step "A pod with the host's network, its own processes and a chroot finds the same"
systemctl stop rdma-stack.service
look_at_findings
expect found_any watcher-not-running
mkdir /host
defer 'rmdir /host'
in_pod() {
    # shellcheck disable=SC2016 # the pod's shell expands it
    unshare --mount --pid --fork sh -c 'mount --rbind / /host && mount -t proc proc /proc && exec "$@"' sh "$@"
}
expect prints "$findings" in_pod chroot /host rdma-stack check --verbose
expect prints "$findings" in_pod setpriv --bounding-set=-sys_ptrace chroot /host rdma-stack check --verbose
systemctl start rdma-stack.service
look_at_findings
expect not found_any watcher-not-running
expect prints "$findings" in_pod chroot /host rdma-stack check --verbose

step "The rule for node-problem-detector"
mapfile -t rule < <(recipe kubernetes node-problem-detector json | jq -r '.rules[0] | .path, .args[]')
expect_exit 1 in_pod "${rule[@]}"
expect_output '^error: .*verbs-provider-missing'
hide_libibverbs
expect_exit 0 in_pod "${rule[@]}"
