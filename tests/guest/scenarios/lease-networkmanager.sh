# shellcheck shell=bash
# NetworkManager names the adapters through its dispatcher alone.

plug_adapter
add_soft_roce rxe0
only_path networkmanager
offer_lease node07

defer 'eventually systemctl stop NetworkManager-dispatcher.service'
defer 'systemctl stop NetworkManager.service; rm -rf /run/NetworkManager /var/lib/NetworkManager/*'
mkdir -p /run/NetworkManager/{conf.d,system-connections}
printf '%s\n' '[main]' dns=none 'no-auto-default=*' '[keyfile]' 'unmanaged-devices=except:interface-name:lan0' \
    '[device]' match-device=interface-name:lan0 managed=1 >/run/NetworkManager/conf.d/scenario.conf
(umask 077 && nmcli --offline connection add type ethernet con-name lan0 ifname lan0 ipv6.method disabled \
    >/run/NetworkManager/system-connections/lan0.nmconnection)

step "A lease"
systemctl start NetworkManager.service
eventually described ibp0s6 'node07 ibp0s6'
eventually described rxe0 'node07 rxe0'
expect has_lease

step "A host name set through NetworkManager"
nmcli general hostname node08
eventually described ibp0s6 'node08 ibp0s6'
expect not is_active rdma-stack.service
