# shellcheck shell=bash
# After a forced restart under an uplink, its leased address is back, and a client that no longer renews it is named.

plug_layered_adapters 6 7
add_namespace dhcp
ip link set ens7 netns dhcp
ip -netns dhcp -batch - <<<$'address add 192.0.2.1/24 dev ens7\nlink set ens7 up'
defer 'stop_process /run/dnsmasq.pid'
serve() {
    ip netns exec dhcp dnsmasq --conf-file=/dev/null --port=0 --no-ping --leasefile-ro --dhcp-authoritative \
        --pid-file=/run/dnsmasq.pid --dhcp-range=192.0.2.7,192.0.2.7,1h
}
serve

is_online() { [[ $(ip -4 -brief address show ens6) == *192.0.2.7/* && $(ip route show default) == *'dev ens6'* ]]; }

# restart_uplink STATUS [ARGUMENT...]
restart_uplink() {
    eventually is_online
    expect_exit "$1" rdma-stack-restart --scope=hardware --force=default-route ibp0s6 "${@:2}"
}

# The server knows a client by an id, which each of them makes in its own way.
forget_lease() {
    ip address flush dev ens6
    stop_process /run/dnsmasq.pid
    serve
}

step "dhclient"
defer 'stop_process /run/dhclient.pid'
dhclient -1 -pf /run/dhclient.pid -lf /run/dhclient.leases.ens6 ens6
expect_refusal '\[default-route\]' --scope=hardware ibp0s6
restart_uplink 0
expect is_online
expect_output 'Changed: link ens6: the DHCP client that renews its address is gone'
stop_process /run/dhclient.pid

step "A client that has only a UDP socket on the old link"
start_job client python3 -c 'import socket, time
client = socket.socket(type=socket.SOCK_DGRAM)
client.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"ens6")
client.bind(("", 68))
time.sleep(999)'
eventually grep :0044 /proc/net/udp
restart_uplink 0
expect_output 'Changed: link ens6: the DHCP client .* 192.0.2.7 ends within [0-9]+ s'
systemctl stop client
forget_lease

step "NetworkManager"
defer 'systemctl stop NetworkManager; rm -rf /run/NetworkManager /var/lib/NetworkManager/*'
mkdir -p /run/NetworkManager/{conf.d,system-connections}
printf '%s\n' '[main]' dns=none 'no-auto-default=*' '[keyfile]' 'unmanaged-devices=except:interface-name:ens6' \
    >/run/NetworkManager/conf.d/scenario.conf
(umask 077 && nmcli --offline connection add type ethernet con-name uplink ifname ens6 ipv6.method disabled \
    >/run/NetworkManager/system-connections/uplink.nmconnection)
systemctl start NetworkManager
restart_uplink 0
expect is_online
systemctl stop NetworkManager
forget_lease

step "networkd"
defer 'systemctl stop systemd-networkd.{socket,service}; rm -rf /run/systemd/network'
mkdir -p /run/systemd/network
printf '%s\n' '[Match]' Name=ens6 '[Network]' DHCP=ipv4 LinkLocalAddressing=no >/run/systemd/network/ens6.network
systemctl start systemd-networkd
restart_uplink 0
expect is_online

step "Without its server, the lease is missing"
stop_process /run/dnsmasq.pid
restart_uplink 1 --timeout 1
expect_output 'Missing: address 192.0.2.7/24 on ens6'
