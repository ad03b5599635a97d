# shellcheck shell=bash
# Settings that a reload is for take effect, and those that it would lose are put back.

hostname node07
path_off rdma-core
plug_layered_adapters 6

step "An option that was edited in place holds, although udev is quicker to load the driver than we are"
touch /etc/modprobe.d
udevadm control --reload
set_lab_options '' width=1
# shellcheck disable=SC2154 # from restart.sh
echo 'install labhca udevadm settle; modprobe --ignore-install labhca' >>"$lab_options"
expect_exit 0 rdma-stack-restart --scope=hardware
expect prints 1 parameter labhca width
set_lab_options '' ''

step "RoCE's type of service and default mode are put back"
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
