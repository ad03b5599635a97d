# shellcheck shell=bash
# NetworkManager and networkd configure their own links again. What was added by hand on top comes back too.

plug_layered_adapters 6 7 8
defer 'systemctl stop NetworkManager systemd-networkd.{socket,service}; rm -rf /run/NetworkManager /run/systemd/network'
mkdir -p /run/NetworkManager/{conf.d,system-connections} /run/systemd/network
printf '%s\n' '[main]' dns=none 'no-auto-default=*' 'ignore-carrier=*' '[keyfile]' \
    'unmanaged-devices=except:interface-name:ibs6,except:interface-name:ibs8' >/run/NetworkManager/conf.d/scenario.conf
(umask 077 && nmcli --offline connection add type infiniband con-name fabric ifname ibs6 autoconnect no ipv6.method disabled \
    ipv4.method manual ipv4.addresses 10.0.6.1/24 >/run/NetworkManager/system-connections/fabric.nmconnection)
printf '%s\n' '[Match]' Name=ibs7 '[Network]' Address=10.0.7.1/24 ConfigureWithoutCarrier=yes LinkLocalAddressing=no \
    >/run/systemd/network/ibs7.network
# NetworkManager sees this one too, and leaves it to whoever set it up.
echo 1 >/proc/sys/net/ipv6/conf/ibs8/disable_ipv6
ip -batch - <<<$'link set ibs8 up\naddress add 10.0.8.1/24 dev ibs8'
systemctl start NetworkManager systemd-networkd
eventually nmcli connection up fabric
eventually grep ADMIN_STATE=configured "/run/systemd/netif/links/$(</sys/class/net/ibs7/ifindex)"
ip -batch - <<<$'address add 10.1.6.1/24 dev ibs6\nroute add 10.20.0.0/16 via 10.0.7.254'
# A second rail, which is back before networkd's.
ip address add 10.0.7.8/24 dev ibs8
remember_state

expect_managers_in_charge() {
    expect grep 'dev ibs7' <(ip route get 10.0.7.99)
    expect prints fabric nmcli --get-values GENERAL.CONNECTION device show ibs6
    expect grep ADMIN_STATE=configured "/run/systemd/netif/links/$(</sys/class/net/ibs7/ifindex)"
}

expect_exit 0 rdma-stack-restart --verbose
expect_output 'let (NetworkManager and systemd-networkd|systemd-networkd and NetworkManager) configure'
expect_same_state
expect_managers_in_charge

read -r number text < <(rdma-stack-restart --dry-run --json |
    jq -r '.plan | (map(.action) | index("wait-for-managers")) as $at | "\($at + 1) \(.[$at].text)"')
strike_step "$number" "$text"
expect_managers_in_charge
