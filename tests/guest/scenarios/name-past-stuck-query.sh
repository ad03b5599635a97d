# shellcheck shell=bash disable=SC2154 # the helpers set lab_options
# A query of a port hangs in the firmware of a card with two ports. The other cards are named, and that one in the end.

defer "adapter_knob stuck_slot 0; rm -f $lab_options; remove_all_devices; reload_test_adapter"
echo 'options labhca ports=2' >"$lab_options"
reload_test_adapter
for slot in 6 7 8; do plug_adapter $slot; done
settle_settings
stuck() { pgrep --count --full --runstates D 'rdma-stack (watch|apply)'; }

step "The watcher names the others"
adapter_knob stuck_slot 6
hostname node07
eventually described ibp0s7 'node07 ibp0s7'
eventually described ibp0s8 'node07 ibp0s8'
eventually journal_has 'ibp0s6: a query of its port hangs'

step "So does a hook, with formats and names declared, and no second query queues up"
configure '[device role=data]' 'format = %h data %d' "[device $(pci_address 7)]" 'name = lab_rail0'
before=$(stuck)
rdma-stack apply --hook test
expect described ibp0s8 'node07 data ibp0s8'
expect prints "$before" stuck
pci_address 7 >/sys/bus/pci/drivers/labhca/unbind
pci_address 7 >/sys/bus/pci/drivers/labhca/bind
eventually described lab_rail0 'node07 data lab_rail0'

step "The answer comes after all"
adapter_knob stuck_slot 0
within=20 eventually described ibp0s6 'node07 data ibp0s6'
