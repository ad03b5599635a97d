# shellcheck shell=bash
# guest: own-boot timeout=600
# A configured IPoIB interface comes up at first boot. Each of three adapters has a different network manager.
# The test adapter has no fabric to join, so its interfaces never have a carrier.

configure_three_managers() {
    printf '%s\n' 'auto ibs6' 'iface ibs6 inet static' 'address 10.0.6.1/24' >/etc/network/interfaces.d/ibs6

    printf '%s\n' '[main]' dns=none 'no-auto-default=*' 'ignore-carrier=*' \
        '[keyfile]' unmanaged-devices=except:interface-name:ibs7 >/etc/NetworkManager/conf.d/scenario.conf
    (umask 077 && nmcli --offline connection add type infiniband con-name ibs7 ifname ibs7 ipv6.method disabled \
        ipv4.method manual ipv4.addresses 10.0.7.1/24 >/etc/NetworkManager/system-connections/ibs7.nmconnection)

    printf '%s\n' '[Match]' Name=ibs8 '[Network]' Address=10.0.8.1/24 ConfigureWithoutCarrier=yes \
        >/etc/systemd/network/ibs8.network

    systemctl --no-reload add-wants multi-user.target networking.service NetworkManager.service systemd-networkd.service
}

is_up_with_address() { [[ $(ip -4 address show dev "ibs$1" up) == *" 10.0.$1.1/24 "* ]]; }

expect_node_came_up() {
    expect is_active networking.service
    expect is_up_with_address 6
    eventually is_up_with_address 7
    eventually is_up_with_address 8
    eventually is_active rdma-stack.service
    expect prints $'node07 ibp0s6\nnode07 ibp0s7\nnode07 ibp0s8' sort <<<"$(written_texts)"
    expect not journal_has 'ordering cycle'
    expect prints '' systemctl --failed --no-legend
}

case $boot in
1)
    step "With no RDMA hardware, the boot started no unit of ours, and left no process"
    expect not journal_has 'rdma-stack|RDMA'
    expect prints '' systemctl list-jobs --no-legend
    # The first interface's event runs a pass, to learn that nothing is declared.
    udevadm settle
    expect not is_loaded ib_core
    expect not has_process rdma-stack

    configure_three_managers
    echo node07 >/etc/hostname
    for slot in 6 7 8; do plug_card $slot; done
    reboot_guest
    ;;
2)
    step "udev loads the driver"
    expect_node_came_up
    echo labhca >/etc/initramfs-modules
    reboot_guest
    ;;
3)
    step "The driver was loaded in the initramfs"
    expect_node_came_up
    ;;
esac
