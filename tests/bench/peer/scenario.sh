# shellcheck shell=bash
# Prepares the guest for compare.py. Files on the share are slow to start, so they are copied first.

install -t /usr/local/bin /share/files/{stopwatch,empty,compare.py}
modprobe -a rdma_rxe labhca
modprobe dummy numdummies=0
path_off udev
plug_adapter
pci_address 6 >/sys/bus/pci/drivers/labhca/unbind
path_on udev
# shellcheck disable=SC2086 # a list of words
compare.py $ROWS
