# shellcheck shell=bash
# Settings that a reload is for take effect, and those that it would lose are put back.

hostname node07
path_off rdma-core
skip_udev_rules
plug_layered_adapters 6

step "An option that was edited in place holds, although udev is quicker to load the driver than we are"
touch /etc/modprobe.d
udevadm control --reload
set_lab_options '' width=1
# shellcheck disable=SC2154 # from restart.sh
echo 'install labhca udevadm settle --timeout 3; modprobe --ignore-install labhca' >>"$lab_options"
expect_exit 0 rdma-stack-restart --scope=hardware
expect prints 1 parameter labhca width
set_lab_options '' ''

step "RoCE's type of service is put back"
add_addressed_soft_roce soft0 10.5.0.1
modprobe rdma_cm
eventually test -d /sys/kernel/config/rdma_cm
defaults=/sys/kernel/config/rdma_cm/soft0
defer "rmdir $defaults 2>/dev/null || true"
mkdir $defaults
echo 106 >$defaults/ports/1/default_roce_tos
rmdir $defaults
for arguments in --scope=stack soft0; do
    old=$(identity_of /sys/class/infiniband/soft0)
    expect_exit 0 rdma-stack-restart $arguments
    expect not prints "$old" identity_of /sys/class/infiniband/soft0
    mkdir $defaults
    expect prints 106 cat $defaults/ports/1/default_roce_tos
    rmdir $defaults
done

step "The configuration wins over what was saved"
configure '[device soft0]' 'roce-tos = 40' '[device 0000:00:06.0]' 'name = rail0'
expect_exit 0 rdma-stack-restart --dry-run
expect_output 'restore the devices ibp0s6 \(to be renamed rail0\).*soft0:1:default_roce_tos=40'
expect_exit 0 rdma-stack-restart
expect_output 'Changed: device ibp0s6: it is now rail0, as the configuration declares'
expect_output 'Changed: device soft0: port 1/default_roce_tos: 106 -> 40, as the configuration declares'
expect described rail0 'node07 rail0'
mkdir $defaults
expect prints 40 cat $defaults/ports/1/default_roce_tos
rmdir $defaults
configure ''
rdma dev set rail0 name ibp0s6

step "A unit that is bound to a link is started again"
defer 'systemctl stop mover.service; rm -f /run/systemd/system/mover.service /run/mover-fails'
cat >/run/systemd/system/mover.service <<'END'
[Unit]
BindsTo=sys-subsystem-net-devices-ibs6.device
After=sys-subsystem-net-devices-ibs6.device
[Service]
ExecStartPre=test ! -e /run/mover-fails
ExecStart=sleep 999
Restart=on-failure
RestartSec=600
END
systemctl start mover.service
old=$(main_pid mover)
expect_exit 0 rdma-stack-restart ibp0s6
expect is_active mover.service
expect not prints "$old" main_pid mover

step "The same while D-Bus is frozen"
systemctl start dbus
daemon=$(main_pid dbus)
defer "kill -CONT $daemon"
kill -STOP "$daemon"
old=$(main_pid mover)
expect_exit 0 rdma-stack-restart --step-timeout 20 ibp0s6
kill -CONT "$daemon"
expect is_active mover.service
expect not prints "$old" main_pid mover

step "One that fails is named, although systemd means to try again"
touch /run/mover-fails
expect_exit 1 rdma-stack-restart --timeout 1 ibp0s6
expect_output 'mover.service did not start.*Missing: unit mover.service'

step "A traffic class, PFC and a DSCP table that were set by hand are put back"
rdma-stack-restart --discard
systemctl stop mover.service
set_lab_options '' roce=1
reload_test_adapter
udevadm settle
traffic_class=/sys/class/infiniband/rocep0s6/tc/1/traffic_class
echo 106 >$traffic_class
dcb pfc set dev ens6 prio-pfc 3:on
dcb app add dev ens6 dscp-prio 26:5
expect_exit 0 rdma-stack-restart --scope=hardware rocep0s6
expect_output 'Restarted, and all is back'
expect prints 'dscp-prio 26:5' sh -c 'dcb -N app show dev ens6 | xargs'
expect prints 'Global tclass=106' cat $traffic_class
expect grep 3:on <(dcb pfc show dev ens6 prio-pfc)
