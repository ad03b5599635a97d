# shellcheck shell=bash disable=SC2154 # the helpers set lab_options
# guest: soak
# Random events against a model of the rules. For a long run, pass --timeout 3000 --env SEED=7 --env EVENTS=2000.

defer "rm -f $lab_options; remove_all_devices; reload_test_adapter"
use_roce_adapters
reload_test_adapter
for slot in 6 7; do
    plug_adapter $slot
    echo labcore.rdma.$slot >/sys/bus/auxiliary/drivers/labhca.rdma/unbind
done
configure '[device roce]' 'roce-tos = 106' \
    "[device $(pci_address 6)]" 'name = lab_rail0' 'traffic-class = 96' \
    "[device $(pci_address 7)]" 'name = lab_0' 'traffic-class = 96'
mkdir -p /run/hooked
# shellcheck disable=SC2016 # the hook expands its own variables
site_hook 10-note '[ -z "$RDMA_PCI" ] ||' \
    'touch "/run/hooked/$(stat -c %i "/sys/class/infiniband/$RDMA_DEVICE")"'
modprobe rdma_rxe
modprobe dummy numdummies=0
# The path unit would go on watching the directory beneath the mount.
defer 'systemctl stop rdma-stack-settings.path'
systemctl stop rdma-stack.service rdma-stack-settings.path
mount -t tmpfs -o size=256k,mode=755 small /run/rdma-stack
systemctl start rdma-stack.service

events=${SOAK:+200}
/opt/tests/helpers/chaos.py "${SEED:-1}" "${EVENTS:-${events:-30}}"

expect not grep localhost <<<"$(written_texts)"
expect not journal_has '-> "localhost'
expect not journal_has 'status=[0-9]+/(SEGV|ABRT|FAILURE)' --unit rdma-stack.service
