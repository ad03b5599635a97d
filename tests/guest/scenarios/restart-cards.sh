# shellcheck shell=bash
# guest: timeout=600
# What a card's driver keeps is put back or named, also when a hook or lldpad sets it.

hostname node07
path_off rdma-core
skip_udev_rules rdma-hw-modules
plug_layered_adapters 6
core=/sys/module/labcore/parameters
card=0000:00:06.0

restart_card() { expect_exit "$1" rdma-stack-restart --scope=hardware "${@:2}" $card; }
show_dcb() { for part in ets pfc app maxrate buffer dcbx; do dcb "$part" show dev ens6; done; }

# set_lossless PRIORITY
set_lossless() {
    dcb app add dev ens6 dscp-prio 26:5
    dcb pfc set dev ens6 prio-pfc "$1:on"
}

# replace_port DCB_DRIVER: a new ens6, with no settings.
replace_port() {
    echo "$1" >$core/dcb_driver
    echo $card >/sys/bus/pci/drivers/labcore/unbind
    echo $card >/sys/bus/pci/drivers/labcore/bind
    settle_settings
}

expect_dcb_to_return() {
    local before
    before=$(show_dcb && cat /sys/class/net/ens6/card/table)
    restart_card 0
    expect_output 'Restarted, and all is back'
    expect equal "$(show_dcb && cat /sys/class/net/ens6/card/table)" "$before"
}

for driver in lenient mlx5 ice bnxt; do
    step "All of DCB returns on $driver"
    replace_port $driver
    dcb app add dev ens6 dscp-prio 26:5 48:6
    dcb ets set dev ens6 tc-tsa all:ets tc-bw all:0 0:60 1:40 prio-tc all:0 3:1
    dcb pfc set dev ens6 prio-pfc 3:on
    dcb maxrate set dev ens6 tc-maxrate 1:9Gbit
    dcb buffer set dev ens6 prio-buffer 3:1 buffer-size 1:65536
    dcb dcbx set dev ens6 host ieee static
    [[ $driver == mlx5 || $driver == ice ]] ||
        dcb app add dev ens6 ethtype-prio 0x8915:3 dgram-port-prio 4791:3 default-prio 2
    expect_dcb_to_return
done

step "A declared pfc wins, and the rest of DCB returns"
set_lab_options '' roce=1
reload_test_adapter
settle_settings
set_lossless 3
configure "[device $card]" 'pfc = 4' 'trust = dscp'
restart_card 0
expect_output 'Changed: device rocep0s6: port ens6/pfc: 3 -> 4, as the configuration declares'
expect_output 'Changed: link ens6: DCB PFC, for what the configuration declares.*2 things have changed'
expect grep '3:off 4:on' <(dcb pfc show dev ens6 prio-pfc)
expect prints 'dscp-prio 26:5' sh -c 'dcb -N app show dev ens6 | xargs'
configure ''

step "What the driver does not take is missing, and another try puts it back"
echo 1 >$core/forgets_pfc
restart_card 1 --timeout 1
expect_output 'Missing: link ens6: DCB PFC'
echo 0 >$core/forgets_pfc
expect_exit 0 rdma-stack-restart --resume
expect grep 4:on <(dcb pfc show dev ens6 prio-pfc)

step "lldpad's PFC is waited for, and not written, also where another is declared"
cp /bin/sleep /tmp/lldpad
start_job lldpad /tmp/lldpad 999
eventually pgrep -x lldpad
configure "[device $card]" 'pfc = 3'
old=$(</sys/class/net/ens6/ifindex)
{
    eventually grep -q '"step": *"verify' /run/rdma-stack/restart.json
    expect not prints "$old" cat /sys/class/net/ens6/ifindex
    expect not grep 4:on <(dcb pfc show dev ens6 prio-pfc)
    set_lossless 4
} &
expect_dcb_to_return
wait $!
configure ''
restart_card 1 --timeout 1
expect_output 'Missing: link ens6: DCB APP table, DCB PFC, which lldpad has not set again'
expect test ! -e /run/rdma-stack/restart.json
systemctl stop lldpad

step "Settings of ethtool, devlink, sysfs and debugfs are named"
ip link set ens6 up
ethtool -G ens6 rx 4096
ethtool -A ens6 rx on
ethtool -K ens6 gro off
ethtool -X ens6 equal 2 hkey 01:02:03:04:05:06:07:08
ethtool --set-priv-flags ens6 dropless_rq on
ethtool --set-tunable ens6 pfc-prevention-tout 100
devlink dev param set pci/$card name steering value 7 cmode runtime
devlink resource set pci/$card path /queues size 32
devlink trap set pci/$card trap ingress_vlan_filter action trap
devlink port function rate add pci/$card/pods tx_max 8mbit
devlink port function rate add pci/$card/node_7
devlink health set pci/$card reporter fw grace_period 9000
mountpoint -q /sys/kernel/debug || mount -t debugfs debugfs /sys/kernel/debug
echo 26 >/sys/kernel/debug/bnxt_re/$card/cc_config/tos_dscp
echo 48 >/sys/class/net/ens6/ecn/cnp_dscp
echo 1 >/sys/class/net/ens6/queues/rx-0/rps_cpus
ip maddr add 01:00:5e:00:00:77 dev ens6
ip neighbour add 192.0.2.6 lladdr 02:00:00:00:00:06 nud noarp dev ens6
restart_card 0
for change in 'ethtool ring rx: 4096 -> 1024' 'ethtool pause rx: 1 -> 0' 'ethtool features: rx-gro on' \
    'ethtool rxfh table differs' "ethtool rxfh hkey: its own -> the kernel's" 'ethtool priv-flags: dropless_rq off' \
    'ethtool pfc-prevention-tout: 100 -> 0' 'rps_cpus of its queues differs' 'file ecn/cnp_dscp: 48 -> 0' \
    'the multicast address 01005e000077 is gone' 'neighbour 192.0.2.6 on ens6 is gone'; do
    expect_output "Changed: link ens6: $change"
done
for change in 'parameter steering \(runtime\): 7 -> 0' 'resource /queues: size 16, size_new 32 -> size 16' \
    'trap ingress_vlan_filter: action 1 -> action 0' 'rate pods is gone' \
    'health reporter fw: grace_period 9000, auto_recover 1 -> grace_period 500, auto_recover 1'; do
    expect_output "Changed: function $card: devlink $change"
done
expect_output 'Changed: device rocep0s6: debugfs file cc_config/tos_dscp: 26 -> 0'
expect_output '17 things have changed'

step "Settings that cannot be read, or only slowly, are said to be so"
echo 1 >$core/hides_steering
echo 5100 >$core/read_delay
restart_card 0
expect_output "Changed: function $card: not all of its settings could be read \(cannot ask devlink: Input/output error\)"
expect_output 'Changed: link ens6: not all of its settings could be read \(file ecn/cnp_dscp took over 5 s\)'
expect_output '2 things have changed'
echo 0 >$core/hides_steering

step "The restart waits for a hook, and compares after it"
# shellcheck disable=SC2016 # for the hook's shell
site_hook 10-rings 'sleep 2' 'ethtool -G "$RDMA_NETDEVS" rx 4096' 'echo >>/run/hook-runs' 'test ! -e /run/hook-fails'
defer 'rm -f /run/hook-runs /run/hook-fails'
rdma-stack apply
restart_card 0
expect_output "run the site's hooks.*Restarted, and all is back"
expect grep 4096 <(ethtool -g ens6)
settle_settings
expect prints 2 wc -l </run/hook-runs

step "A hook that fails is reported, and undoes nothing"
touch /run/hook-fails
restart_card 1
expect_output 'Missing: the work of the hook 10-rings for rocep0s6: it exited with 1'
expect not grep -i 'rolled back' <<<"$output"
expect test ! -e /run/rdma-stack/restart.json
# shellcheck disable=SC2154 # from settings.sh
rm "$hooks/10-rings"

step "A name with a line break is refused"
rdma dev set rocep0s6 name $'two\nlines'
expect_refusal 'the device "two\\x0alines" has a line break .*\[device-name\]' --force
rdma dev set $'two\nlines' name rocep0s6

step "Open vSwitch may send any bridge's traffic through any of its ports"
modprobe openvswitch
defer 'python3 /opt/tests/helpers/open_vswitch.py delete'
python3 /opt/tests/helpers/open_vswitch.py add br0 ens6
ip -batch - <<END
link add link br0 name mgmt type vlan id 5
link set br0 up
link set mgmt up
address add 192.0.2.7/24 dev mgmt
route add default via 192.0.2.1
END
start_job peer python3 -c 'import socket, time
server = socket.create_server(("192.0.2.7", 22))
client = socket.create_connection(("192.0.2.7", 22), source_address=("192.0.2.7", 5000))
time.sleep(999)'
eventually grep ':1388 .* 01 ' /proc/net/tcp
SSH_CONNECTION='192.0.2.7 5000 192.0.2.7 22' expect_refusal \
    'SSH connection from 192.0.2.7 runs over mgmt, which Open vSwitch may send through ovs-system over ens6 \[ssh\]' \
    --scope=hardware
expect_output 'the default route runs over mgmt, which Open vSwitch .*\[default-route\]'
expect_exit 0 rdma-stack-restart --dry-run
