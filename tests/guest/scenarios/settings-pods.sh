# shellcheck shell=bash
# guest: virtual-functions
# apply beside a pod that has one of the card's virtual functions, in exclusive mode.

card=/sys/bus/pci/devices/0000:01:00.0

give_to_labcore() {
    echo labcore >"$1/driver_override"
    basename "$(readlink -f "$1")" >/sys/bus/pci/drivers_probe
    eventually name_of "$1"
}
name_of() { ls "$1/infiniband"; }
has_pfc() { [[ $(dcb pfc show dev "$(ls $card/net)" prio-pfc) == *" $1:on"* ]]; }

hostname node07
skip_udev_rules rdma-hw-modules
set_lab_options dcb_driver=mlx5 roce=1
modprobe -a labhca ib_umad
eventually rdma system set netns exclusive
[[ ! -e $card/driver ]] || echo "${card##*/}" >$card/driver/unbind
give_to_labcore $card
echo 0 >$card/sriov_drivers_autoprobe
echo 2 >$card/sriov_numvfs
give_to_labcore $card/virtfn0
give_to_labcore $card/virtfn1
settle_settings

step "A job in a pod, on a virtual function, keeps the card's pfc as it is"
ip netns add pod
rdma dev set "$(name_of $card/virtfn1)" name lab_2
udevadm settle
rdma dev set lab_2 netns pod
umad=$(basename $card/virtfn1/infiniband_mad/umad*)
start_job pod ip netns exec pod bash -c "exec sleep 999 3</dev/infiniband/$umad"
eventually has_open pod umad
first=$(basename "$(readlink -f $card/virtfn0)")
configure "[device ${card##*/}]" 'name = lab_0' 'pfc = 3' "[device $first]" 'name = lab_1'
expect_exit 3 rdma-stack apply
expect_output "holds $umad on lab_2"
expect not has_pfc 3
expect equal "$(name_of $card) $(name_of $card/virtfn0)" 'lab_0 lab_1'

step "A swap finds another spare name than the pod's"
configure "[device ${card##*/}]" 'name = lab_1' "[device $first]" 'name = lab_0'
expect_exit 0 rdma-stack apply
expect_output ' -> lab_3 .to make room'
expect equal "$(name_of $card) $(name_of $card/virtfn0)" 'lab_1 lab_0'

step "A new device gets its name, but does not take an old link down under the pod"
configure "[device ${card##*/}]" 'name = lab_new' 'pfc = 3'
half=$(basename $card/labcore.rdma.*)
echo "$half" >/sys/bus/auxiliary/drivers/labhca.rdma/unbind
echo "$half" >/sys/bus/auxiliary/drivers/labhca.rdma/bind
eventually prints lab_new name_of $card
settle_settings
expect not has_pfc 3
