# shellcheck shell=bash
# guest: timeout=600
# What stands in the way is named, and nothing changes.

skip_udev_rules
plug_layered_adapters 6 7
add_addressed_soft_roce soft0 10.5.0.1

step "A verbs job, an open umad file in a container, and an outside module, all at once"
start_job pingpong --uid nobody ibv_rc_pingpong -d soft0 -g 1
start_job boxed unshare --mount --pid --fork --kill-child bash -c \
    "mount -t tmpfs none /dev; mknod /dev/other c $(tr : ' ' </sys/class/infiniband_mad/umad0/dev); exec sleep 999 3</dev/other"
eventually has_open pingpong uverbs
eventually pgrep -x -f 'sleep 999'
modprobe labpeer
expect_refusal "pid $(main_pid pingpong) \(ibv_rc_pingpong, user nobody, unit pingpong.service\) holds uverbs[0-9] on soft0"
expect_output '\(sleep, user root, unit boxed.service\) holds umad0 on ibp0s[67]'
expect_output 'the module labpeer holds labhca'
expect_refusal 'unit pingpong.service' --stop-services
systemctl kill --signal KILL pingpong boxed

step "--force reloads the outside module too"
eventually not pgrep -x -f 'sleep 999'
expect_exit 0 rdma-stack-restart --force
expect is_loaded labpeer
rmmod labpeer

step "Services are stopped and started on request"
defer 'systemctl stop ibacm.socket ibacm.service'
systemctl start ibacm.socket
start_monitor_service
expect_refusal 'add --stop-services to stop ibacm.socket.*list it in \[restart\] services' --scope=stack
configure '[restart]' 'services = monitor'
before=$(main_pid monitor)
expect_exit 0 rdma-stack-restart --scope=stack --stop-services
expect prints $'active\nactive' systemctl is-active ibacm.socket monitor.service
expect not prints "$before" main_pid monitor
systemctl stop ibacm.socket ibacm.service monitor.service

step "A service is stopped again when a client has started it through its socket"
defer 'systemctl stop monitor.socket; rm -f /run/systemd/system/monitor.socket'
printf '[Socket]\nListenFIFO=/run/monitor\n' >/run/systemd/system/monitor.socket
echo 'ExecStop=/bin/sh -c "echo 1<>/run/monitor"' >>/run/systemd/system/monitor.service
systemctl daemon-reload
systemctl start monitor.socket monitor.service
eventually has_open monitor umad0
expect_exit 0 rdma-stack-restart --stop-services
expect prints $'active\nactive' systemctl is-active monitor.socket monitor.service
systemctl stop monitor.socket
systemctl stop monitor.service

step "NVMe-oF over soft RoCE"
target=/sys/kernel/config/nvmet
modprobe -a nvmet-rdma nvme-rdma
mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
remove_target="nvme disconnect-all; rm -f $target/ports/1/subsystems/lab"
defer "$remove_target; rmdir $target/ports/1 $target/subsystems/lab; rmmod nvmet-rdma nvme-rdma"
mkdir $target/subsystems/lab $target/ports/1
echo 1 >$target/subsystems/lab/attr_allow_any_host
for setting in trtype=rdma adrfam=ipv4 traddr=10.5.0.1 trsvcid=4420; do
    echo "${setting#*=}" >"$target/ports/1/addr_${setting%=*}"
done
ln -s $target/subsystems/lab $target/ports/1/subsystems/lab
nvme connect --transport rdma --traddr 10.5.0.1 --trsvcid 4420 --nqn lab --nr-io-queues 1
expect_refusal 'NVMe-oF controller nvme0 runs over RDMA on soft0'
expect_output 'the kernel module nvmet_rdma is using soft0'
expect_exit 0 rdma-stack-restart --dry-run ibp0s6
eval "$remove_target"

step "A part of the system on NVMe over TCP, bound to an address on a link that no route to the target takes"
modprobe -a nvmet-tcp nvme-tcp
remove_disk="umount /lib/firmware || true; $remove_target"
defer "$remove_disk; rmdir $target/subsystems/lab/namespaces/1; rmmod nvmet-tcp nvme-tcp"
mkdir -p /lib/firmware $target/subsystems/lab/namespaces/1
truncate --size 1M /var/tmp/disk
printf /var/tmp/disk >$target/subsystems/lab/namespaces/1/device_path
echo 1 >$target/subsystems/lab/namespaces/1/enable
echo tcp >$target/ports/1/addr_trtype
ln -s $target/subsystems/lab $target/ports/1/subsystems/lab
ip -batch - <<<$'link set ibs7 up\naddress add 10.8.0.1/24 dev ibs7'
nvme connect --transport tcp --traddr 10.5.0.1 --trsvcid 4420 --host-traddr 10.8.0.1 --nqn lab --nr-io-queues 1
eventually test -b /dev/nvme0n1
# The guest has no mkfs. It is enough that the mount names the disk as its source.
mount -t tmpfs /dev/nvme0n1 /lib/firmware
expect_refusal 'the root file system.* is on NVMe-oF controller nvme0, which runs over ibs7' --force ibp0s7
expect_exit 0 rdma-stack-restart --dry-run ibp0s6
eval "$remove_disk"
ip -batch - <<<$'address flush dev ibs7\nlink set ibs7 down'

step "A default route through a bond"
modprobe bonding max_bonds=0
remove_links_afterwards bond0
ip -batch - <<<$'link add bond0 type bond mode active-backup\nlink set ibs6 master bond0\nlink set bond0 up
address add 10.1.0.1/24 dev bond0\nroute add default via 10.1.0.254'
expect_refusal 'the default route runs over bond0 over ibs6'
expect_exit 0 rdma-stack-restart --dry-run ibp0s7
ip link delete bond0

step "An SSH connection over a VLAN on the adapter's Ethernet port"
add_namespace desk
ip -batch - <<<$'link set ens7 netns desk\nlink set ens6 up\nlink add admin link ens6 type vlan id 7\nlink set admin up
address add 10.7.0.1/24 dev admin'
ip -netns desk -batch - <<<$'link set ens7 up\nlink add admin link ens7 type vlan id 7\nlink set admin up
address add 10.7.0.2/24 dev admin'
mkdir -p /run/sshd
ssh-keygen -q -t ed25519 -N '' -f /run/sshd/key <<<y
start_job test-sshd /usr/sbin/sshd -D -f /dev/null -h /run/sshd/key -o AuthorizedKeysFile=/run/sshd/key.pub -o StrictModes=no
remote() {
    ip netns exec desk ssh -q -i /run/sshd/key -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null \
        -o KexAlgorithms=curve25519-sha256 -o ControlMaster=auto -o ControlPath=/run/sshd/shared -o ControlPersist=60 "$@"
}
eventually remote 10.7.0.1 true
defer 'ssh -q -O exit -o ControlPath=/run/sshd/shared none || true'
over_ssh='your SSH connection from 10.7.0.2 runs over admin over ens6'
expect_exit 0 remote 10.7.0.1 rdma-stack-restart --dry-run
expect_exit 3 remote 10.7.0.1 exec env -i sudo rdma-stack-restart --scope=hardware
expect_output "$over_ssh"

step "The same from a tmux that was started elsewhere"
defer 'tmux kill-server 2>/dev/null || true'
tmux new-session -d 'tmux wait-for attached; rdma-stack-restart --scope=hardware >/tmp/in-tmux 2>&1'
tmux set-hook client-attached 'wait-for -S attached'
TERM=xterm remote -tt 10.7.0.1 tmux attach </dev/null >/dev/null
expect grep "$over_ssh" /tmp/in-tmux

step "Forced, it outlives the terminal, and the link returns"
remember_state
export since=$EPOCHSECONDS
remote -tt 10.7.0.1 rdma-stack-restart --scope=hardware --force ibp0s6 </dev/null >/dev/null || true &
eventually test -e /run/rdma-stack/restart.json

ssh -q -O exit -o ControlPath=/run/sshd/shared none
eventually journal_has 'Restarted, and all is back' --identifier rdma-stack-restart
expect_same_state
