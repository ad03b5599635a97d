# shellcheck shell=bash
# guest: own-boot
# Prepares the guest for compare.py. Files on the share are slow to start, so they are copied first.

install -t /usr/local/bin /share/files/{stopwatch,compare.py,use}
modprobe rdma_rxe
modprobe dummy numdummies=0
# shellcheck disable=SC2086 # a list of words
compare.py $ROWS
