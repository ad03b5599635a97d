# shellcheck shell=bash
# One adapter's firmware hangs in a write. It holds up neither the others nor dhclient, and is named in the end.

only_path none
plug_adapter 6
plug_adapter 7
defer 'adapter_knob stalled_slot 0'

for path in dhclient watcher; do
    step "Through $path"
    hostname localhost
    adapter_knob stalled_slot 6
    only_path $path
    if [[ $path == dhclient ]]; then take_lease "by-$path"; else hostname "by-$path"; fi
    eventually described ibp0s7 "by-$path ibp0s7"
    eventually journal_has 'ibp0s6: a write of the description hangs'

    step "No second write queues up behind it, and the latest name follows when it ends"
    hostname "after-$path"
    rdma-stack apply --hook test
    eventually described ibp0s7 "after-$path ibp0s7"
    expect prints 1 pgrep --count --exact --runstates D rdma-stack
    adapter_knob stalled_slot 0
    eventually described ibp0s6 "after-$path ibp0s6"
    eventually journal_has "ibp0s6: .* -> \"by-$path ibp0s6\""
done
settle
expect_exit 0 rdma-stack describe
