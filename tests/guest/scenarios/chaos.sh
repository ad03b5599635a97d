# shellcheck shell=bash
# guest: soak
# Random events against a model of the rules. For a long run, pass --timeout 3000 --env SEED=7 --env EVENTS=2000.

for slot in 6 7; do
    plug_adapter $slot
    pci_address $slot >/sys/bus/pci/drivers/labhca/unbind
done
modprobe rdma_rxe
modprobe dummy numdummies=0
systemctl stop rdma-stack.service
mount -t tmpfs -o size=64k,mode=755 small /run/rdma-stack
systemctl start rdma-stack.service

events=${SOAK:+200}
/opt/tests/helpers/chaos.py "${SEED:-1}" "${EVENTS:-${events:-30}}"

expect not grep localhost <<<"$(written_texts)"
expect not journal_has '-> "localhost'
expect not journal_has 'status=[0-9]+/(SEGV|ABRT|FAILURE)' --unit rdma-stack.service
