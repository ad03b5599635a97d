# shellcheck shell=bash
# guest: soak
# The watcher stays the same size, and loses nothing when its queues overflow.

defer "echo $(</proc/sys/fs/inotify/max_queued_events) >/proc/sys/fs/inotify/max_queued_events"
echo 4 >/proc/sys/fs/inotify/max_queued_events
hostname node07
only_path watcher
for name in a b c; do add_soft_roce $name; done
eventually described c 'node07 c'
watcher=$(watcher_pid)

# storm COUNT: new host names, writes by others and renames, at a pace at which most get a pass of their own.
storm() {
    python3 - "$1" <<'END'
import socket, subprocess, sys, time
for number in range(int(sys.argv[1])):
    if number % 500 == 0:
        subprocess.run("rdma link add new type rxe netdev lo && rdma dev set new name old && rdma link delete old",
                       shell=True, check=True)
    elif number % 4 == 0:
        socket.sethostname(f"node{number}")
    else:
        with open("/sys/class/infiniband/a/node_desc", "w") as file:
            file.write(f"by hand {number}")
    time.sleep(0.001)
END
    hostname node07
    eventually described c 'node07 c'
    settle
}
memory_kib() { awk '/^RssAnon/ { print $2 }' "/proc/$watcher/status"; }
open_files() { find "/proc/$watcher/fd" -mindepth 1 | wc -l; }
watches() { cat "/proc/$watcher"/fdinfo/* | grep -c ^inotify; }

events=${SOAK:+9000}
step "A storm of events"
storm 1000
memory=$(memory_kib) files=$(open_files) watched=$(watches)
storm "${events:-1000}"
step "Memory went from $memory to $(memory_kib) KiB, and open files from $files to $(open_files)"
expect test "$(memory_kib)" -le $((memory + 32))
expect prints "$files" open_files
expect prints "$watched" watches

step "inotify overflows"
kill -STOP "$watcher"
for _ in 1 2 3 4; do
    set_description a 'by hand'
    set_description b 'by hand'
done
set_description c 'localhost HCA-1'
kill -CONT "$watcher"
eventually described c 'node07 c'

step "udev's queue overflows"
udev_drops() { awk -v pid="$watcher" '$2 == 15 && $3 == pid { print $9 }' /proc/net/netlink; }
padding=$(printf 'x%.0s' {1..1500})
kill -STOP "$watcher"
until (($(udev_drops) > 0)); do
    for _ in {1..40}; do
        echo "change $(</proc/sys/kernel/random/uuid) PAD=$padding" >/sys/class/infiniband/a/uevent
    done
    udevadm settle
done
add_soft_roce late
udevadm settle
kill -CONT "$watcher"
eventually described late 'node07 late'

step "The state directory is removed, and the watcher still hears of a lease"
hostname localhost
settle
rm -r /run/rdma-stack
eventually test -e /run/rdma-stack/lock
rdma-stack apply --hook test --lease-name node08 late
eventually described c 'node08 c'
expect prints "$watcher" watcher_pid
