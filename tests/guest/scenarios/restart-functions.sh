# shellcheck shell=bash
# guest: virtual-functions adapter-at-boot soak timeout=900
# Virtual functions return with their settings, also under random networks.

hostname node07
path_off rdma-core
card=/sys/bus/pci/devices/0000:01:00.0
udevadm settle
unload_module_and_holders nvme
echo 'blacklist nvme' >/etc/modprobe.d/nvme.conf
set_lab_options sriov=1 ''
reload_test_adapter
udevadm settle
port=$(basename $card/net/e*)

restart_card() { expect_exit "$1" rdma-stack-restart --scope=hardware --force=virtual-functions "${@:2}" ${card##*/}; }
show_functions() { ip -details link show "$port" | grep ' vf '; }

step "Their settings return, and a function's driver starts with the address that it was given"
echo 2 >$card/sriov_numvfs
ip link set "$port" vf 0 mac 02:00:00:00:0f:00 vlan 5 qos 3 proto 802.1ad trust on
ip link set "$port" vf 1 vlan 6 min_tx_rate 10 max_tx_rate 100
echo 0000:01:00.1 >/sys/bus/pci/drivers/labcore/unbind
echo 0000:01:00.1 >/sys/bus/pci/drivers/labcore/bind
settle
before=$(show_functions)
restart_card 0
expect prints "$before" show_functions
expect grep 02:00:00:00:0f:00 <(ethtool -P "$(basename $card/virtfn0/net/e*)")
expect not grep -E 'Missing|Changed: (link|function)' <<<"$output"

step "So it does where another program is quicker to make the functions"
expect_exit 137 strike clone signal=KILL 4 --scope=hardware --force=virtual-functions ${card##*/}
expect prints "create the virtual functions of ${card##*/}" jq -r .step /run/rdma-stack/restart.json
echo 2 >$card/sriov_numvfs
udevadm settle
expect not grep 02:00:00:00:0f:00 <(ethtool -P "$(basename $card/virtfn0/net/e*)")
expect_exit 0 rdma-stack-restart --resume
expect grep 02:00:00:00:0f:00 <(ethtool -P "$(basename $card/virtfn0/net/e*)")

step "One that is refused is missing, and another driver for a function is named"
echo 0000:01:00.2 >/sys/bus/pci/drivers/labcore/unbind
echo 1 >/sys/module/labcore/parameters/refuses_trust
restart_card 1 --timeout 1
expect_output "Missing: link $port: virtual function 0 trust"
expect_output 'Changed: function 0000:01:00.0: the driver of virtfn1: none -> labcore'
echo 0 >/sys/module/labcore/parameters/refuses_trust
expect_exit 0 rdma-stack-restart --resume
expect prints "$before" show_functions
echo 0 >$card/sriov_numvfs

step "Random networks"
# The first two of these seeds have virtual functions.
FIRST_SEED=${FIRST_SEED:-110} restart_under_random_networks 2 30
