# shellcheck shell=bash
# Has a release write the files that an upgrade meets, for tests/cli/test_release.py:
#   tests/guest/run --deb RELEASE.deb --out tests/cli/release-VERSION tests/guest/record-release.sh

configure '[description]' 'placeholders = compute-image' '[device 0000:00:07.0]' 'format = "%h storage"' \
    '[device spare*]' 'manage = no' '[modules]' 'extra = ib_iser' 'skip = ib_srp' '[restart]' 'services = monitor'
plug_layered_adapters 6 7 8
hostname old-name
eventually described ibp0s6 'old-name ibp0s6'
hostname localhost
take_lease node07
eventually described ibp0s6 'node07 ibp0s6'
set_description ibp0s8 'rack 4'
add_addressed_soft_roce rxe0 10.9.0.1
add_namespace pod
ip -batch - <<END
link set ibs6 mtu 1500 up
link add blue link ibs6 type ipoib pkey 0x8001
link set blue up
address add 10.3.0.1/24 dev blue
route add 10.20.0.0/16 via 10.3.0.254 initcwnd 20
link set ens6 up
link add v5 link ens6 up type vlan id 5
link add bond0 type bond mode active-backup
link set ens7 down
link set ens7 master bond0
link set ibs8 netns pod
neighbour add 10.4.0.9 lladdr 02:00:00:00:00:09 dev ens6
address add 10.4.0.1/24 dev ens6
nexthop add id 7 via 10.4.0.254 dev ens6
route add 10.40.0.0/16 nhid 7
END
dcb app add dev ens6 dscp-prio 26:5 48:6
sysctl -w net.ipv4.conf.ibs6.arp_ignore=2
start_monitor_service
settle
rdma-stack describe

cp /run/rdma-stack/{descriptions,lease} /share/out
for device in /sys/class/infiniband/*; do
    echo "$(stat -c %i "$device") ${device##*/} $(<"$device/node_desc")"
done >/share/out/devices
rdma-stack config >/share/out/rdma-stack.conf
expect_exit 137 strike clone signal=KILL 6 --scope=hardware --stop-services --force
cp /run/rdma-stack/restart.json /share/out
