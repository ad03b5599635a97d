# shellcheck shell=bash
# Adapters appear while the watcher starts, and no other path helps.

hostname node07
only_path watcher
add_soft_roce first
for round in 1 2 3 4; do
    systemctl stop rdma-stack.service
    systemctl reset-failed
    systemctl start --no-block rdma-stack.service
    for each in a b c; do add_soft_roce "rxe$round$each"; done
    for each in a b c; do eventually described "rxe$round$each" "node07 rxe$round$each"; done
done

step "Ready means named"
systemctl stop rdma-stack.service
hostname node08
systemctl start rdma-stack.service
expect described rxe4c 'node08 rxe4c'

step "A hook gives up on a busy lock, and its lease is not lost"
hostname localhost
settle
python3 -c 'import fcntl, sys, time
lock = open(sys.argv[1], "r+"); fcntl.lockf(lock, fcntl.LOCK_EX); open(sys.argv[2], "w"); time.sleep(600)' \
    /run/rdma-stack/lock /run/rdma-stack/held &
holder=$!
eventually test -e /run/rdma-stack/held
rdma-stack apply --hook test --lease-name node09
expect described first 'node08 first'
kill -KILL $holder
eventually described first 'node09 first'

step "Another user can neither take nor block the lock"
expect_exit 1 runuser -u nobody -- rdma-stack describe
expect_output 'needs root'
expect not runuser -u nobody -- cat /run/rdma-stack/lock

step "A hook that may leave notes but not open the lock, as under SELinux, hands over quietly"
chmod 1777 /run/rdma-stack
rm /run/rdma-stack/lease
runuser -u nobody -- rdma-stack apply --hook confined --lease-name node10
eventually described first 'node10 first'
expect not journal_has '^confined'
