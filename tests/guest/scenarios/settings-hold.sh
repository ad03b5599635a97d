# shellcheck shell=bash disable=SC2016 # the hook expands its own variables
# guest: own-boot timeout=900 soak
# Whatever creates a device anew, it gets its declared name and RoCE settings, and then the site's hook, once.

log=/var/lib/guest/hook.log

# holds RAIL: rail 0 is in slot 6.
holds() {
    local name=lab_rail$1 link=ens$(($1 + 6))
    is_named $(($1 + 6)) "$name" && prints 'IB/RoCE v1' cm_default "$name" mode && prints 106 cm_default "$name" tos &&
        equal "$(<"/sys/class/infiniband/$name/tc/1/traffic_class")" 'Global tclass=106' &&
        [[ $(dcb pfc show dev "$link" prio-pfc) == *'2:off 3:on 4:off'* &&
            $(dcb -N app show dev "$link" dscp-prio) == *' 26:3 '* ]]
}

# expect_new RAIL...: just these rails were new since the last call.
expect_new() {
    local rail lines=''
    settle_settings
    for rail in "${rails[@]}"; do
        expect holds "$rail"
    done
    for rail; do
        lines+="lab_rail$rail $(pci_address $((rail + 6))) ens$((rail + 6)) rails Global tclass=106"$'\n'
    done
    expect prints "${lines%$'\n'}" sort $log
    : >$log
}

setting_writes() { parameter labcore setting_writes; }

rails=(0 1)
if ((boot == 2)); then
    step "A reboot"
    eventually is_active rdma-stack.service
    expect_new 0 1
    expect prints $'node07 lab_rail0\nnode07 lab_rail1' sort <<<"$(written_texts)"
    expect prints '' systemctl --failed --no-legend
    exit
fi

hostname node07
use_roce_adapters
modprobe labhca
plug_adapter 6
settle

step "A new configuration waits for apply"
configure '[group rails]' "ports = $(pci_address 6) $(pci_address 7)" 'name = lab_rail%i' 'roce-mode = v1' \
    'roce-tos = 106' 'traffic-class = 106' 'trust = dscp' 'pfc = 3'
site_hook 10-log 'class=$(cat "/sys/class/infiniband/$RDMA_DEVICE/tc/1/traffic_class")' \
    "echo \$RDMA_DEVICE \$RDMA_PCI \$RDMA_NETDEVS \$RDMA_GROUPS \$class >>$log"
rdma-stack apply --hook dhclient
expect_exit 0 rdma-stack apply --dry-run
expect_output 'would set rocep0s6: name: rocep0s6 -> lab_rail0.*pfc on ens6: none -> 3'
expect is_named 6 rocep0s6
rdma-stack apply
rails=(0)
expect_new 0

step "A hot-plug"
plug_adapter 7
rails=(0 1)
expect_new 1
expect not grep rocep0s7 <(written_texts)

step "Nothing equal is written, and nothing polls"
writes="$(setting_writes) $(adapter_knob writes)"
expect prints '' rdma-stack apply
expect not grep setting- <(rdma-stack check --verbose || true)
settle
wake_ups() { grep ctxt_switches "/proc/$(watcher_pid)/status" && systemctl show -P ExecMainPID rdma-stack-settings; }
before=$(wake_ups)
sleep "$([[ ${SOAK-} ]] && echo 60 || echo 2)"
expect prints "$before" wake_ups

step "udevadm trigger, which makes rdma-core rename"
udevadm trigger --action add --subsystem-match infiniband --subsystem-match net
expect_new
expect equal "$(setting_writes) $(adapter_knob writes)" "$writes"

step "A change by hand stays through a lease, is found, and is mended"
cm_default lab_rail0 tos 4
dcb pfc set dev ens6 prio-pfc 3:off
rdma dev set lab_rail1 name mine
take_lease node07
settle_settings
expect is_named 7 mine
expect prints 4 cm_default lab_rail0 tos
expect_exit 1 rdma-stack check
expect_output 'roce-tos is 4, not 106 .setting-drift.*pfc on ens6 is none, not 3.*name is mine, not lab_rail1'
rdma-stack apply
expect_new

step "A bare reload of the driver, with the watcher off"
path_off watcher
modprobe -r labhca
modprobe labhca
expect_new 0 1
path_on watcher
systemctl start rdma-stack.service

for scope in driver stack hardware; do
    step "A restart with --scope=$scope, over a change by hand"
    cm_default lab_rail0 tos 4
    expect_exit 0 rdma-stack-restart --scope=$scope
    expect_output 'Changed: device lab_rail0: port 1/default_roce_tos: 4 -> 106.*Nothing is missing, but 1 thing'
    expect_new 0 1
done
expect not grep rocep0s7 <(written_texts)

step "Into a namespace and back"
stop_process /run/dnsmasq.pid
ip netns delete dhcp
eventually rdma system set netns exclusive
ip netns add pod
rdma dev set lab_rail1 netns pod
udevadm settle
ip netns delete pod
eventually name_in_slot 7
eventually test -s $log
expect_new 1

step "Its interface alone, which comes back with other settings"
ip netns add pod
ip link set ens7 netns pod
dcb -n pod pfc set dev ens7 prio-pfc 3:off
ip -netns pod link set ens7 netns 1
expect_new

step "udev's event does not wait for a slow setting"
echo 12000 >/sys/module/labcore/parameters/setting_delay
echo labcore.rdma.7 >/sys/bus/auxiliary/drivers/labhca.rdma/unbind
echo labcore.rdma.7 >/sys/bus/auxiliary/drivers/labhca.rdma/bind
eventually prints 0 parameter labcore setting_delay
udevadm settle
expect prints '' cat /sys/class/infiniband/lab_rail1/tc/1/traffic_class
expect_new 1

step "What the firmware or lldpad owns is left alone"
dcb pfc set dev ens6 prio-pfc 3:off
writes=$(setting_writes)
echo 10 >/sys/module/labcore/parameters/dcbx
expect_exit 0 rdma-stack apply
expect_output 'pfc on ens6: none -> 3 .the firmware owns it'
echo 9 >/sys/module/labcore/parameters/dcbx
cp /bin/sleep /usr/local/bin/lldpad
lldpad 600 &
expect_exit 1 rdma-stack check --strict
expect_output 'pfc on ens6 cannot be set to 3: lldpad runs, and owns it .setting-unsupported'
kill $!
expect prints "$writes" setting_writes

step "Trust can be taken back"
printf '%s\n' '[device lab_rail0]' 'trust = pcp' >/etc/rdma/rdma-stack.conf.d/60-pcp.conf
rdma-stack apply
expect prints '' dcb app show dev ens6
rm /etc/rdma/rdma-stack.conf.d/60-pcp.conf

echo node07 >/etc/hostname
reboot_guest
