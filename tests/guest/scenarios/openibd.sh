# shellcheck shell=bash
# Stand-ins for NVIDIA's openibd, which writes "<host> HCA-<n>" some time after it starts.

older_openibd() {
    local device number=0
    for device in /sys/class/infiniband/*; do
        printf %s "$(hostname -s) HCA-$((number += 1))" >"$device/node_desc"
    done
}

newer_openibd() { is_active rdma-ndd.service || older_openibd; }

our_writes() { written_texts | grep -c -x 'node07 ibp0s6'; }

hostname node07
plug_adapter 6
plug_adapter 7
eventually is_active rdma-stack.service
expect_only_our_watcher
eventually described ibp0s6 'node07 ibp0s6'
eventually described ibp0s7 'node07 ibp0s7'
adapter_knob writes 0

step "A newer one sees that rdma-ndd.service is active, and writes nothing"
newer_openibd
expect prints 0 adapter_knob writes

step "An older one is repaired, with one write for each adapter"
older_openibd
eventually described ibp0s6 'node07 ibp0s6'
eventually described ibp0s7 'node07 ibp0s7'
settle
expect prints 4 adapter_knob writes

step "One that insists is not fought, and our text is back once it stops"
before=$(our_writes)
for _ in {1..50}; do
    set_description ibp0s6 'node07 HCA-1'
    sleep 0.05
done
expect test $(($(our_writes) - before)) -le 5
within=120 eventually described ibp0s6 'node07 ibp0s6'

step "A site that keeps the HCA-<n> names agrees with it, and we write nothing after it"
configure '[description]' 'format = %h HCA-%n'
systemctl reload rdma-stack.service
eventually described ibp0s6 'node07 HCA-1'
eventually described ibp0s7 'node07 HCA-2'
adapter_knob writes 0
older_openibd
settle
expect prints 2 adapter_knob writes
