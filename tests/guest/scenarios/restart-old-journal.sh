# shellcheck shell=bash
# The journal that release 0.1.0 wrote in record-release.sh is resumed. Of that host, only what a restart leaves
# alone is made here, so all the rest must come from the journal.

hostname node07
path_off rdma-core
skip_udev_rules
unload_rdma_modules
plug_layered_adapters 6 7 8
modprobe dummy numdummies=0
modprobe bonding max_bonds=0
remove_links_afterwards bond0
ip link add d-rxe0 up type dummy
ip link add bond0 address 8e:80:50:3f:10:77 type bond mode active-backup
add_namespace pod
start_monitor_service
settle

# The journal knows a namespace by its cookie, which is another in each boot.
cookie=$(ip netns exec pod python3 -c 'import socket, sys
print(int.from_bytes(socket.socket().getsockopt(socket.SOL_SOCKET, 71, 8), sys.byteorder))')
jq --argjson pod "$cookie" '(.links[].id | select(.namespace != 0) | .namespace) = $pod' \
    /opt/tests/restart-0.1.0.json >/run/rdma-stack/restart.json

core=$(identity_of /sys/module/ib_core)
expect_exit 0 rdma-stack-restart --resume
expect_output 'Restarted, and all is back'
expect test ! -e /run/rdma-stack/restart.json
expect not prints "$core" identity_of /sys/module/ib_core
expect is_loaded ib_iser
expect is_active monitor.service
expect described ibp0s8 'rack 4'
expect prints d-rxe0 cat /sys/class/infiniband/rxe0/parent
expect prints 1500 cat /sys/class/net/ibs6/mtu
expect prints ens7 cat /sys/class/net/bond0/bonding/slaves
expect grep 'pkey 0x8001' <(ip -details link show blue)
expect prints 2 sysctl --values net.ipv4.conf.ibs6.arp_ignore
expect ip -netns pod link show ibs8
expect grep 'v5@ens6' <(ip link show up)
expect grep '10.20.0.0/16 via 10.3.0.254 dev blue .*initcwnd 20' <(ip route)
expect grep '10.4.0.9 lladdr 02:00:00:00:00:09 PERMANENT' <(ip neighbour show dev ens6)
