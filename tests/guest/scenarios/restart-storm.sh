# shellcheck shell=bash
# guest: soak timeout=900
# Restarts in a row, while hooks fire and another package's rule loads a driver, leave no drift.

hostname node07
plug_layered_adapters 6
ip -batch - <<<$'link set ibs6 mtu 1500 up\nlink add blue link ibs6 type ipoib pkey 0x8001\nlink set blue up
address add 10.3.0.1/24 dev blue\nroute add 10.20.0.0/16 via 10.3.0.254'
eventually described ibp0s6 'node07 ibp0s6'
set_description ibp0s6 'set by hand'
defer 'rm -f /etc/udev/rules.d/99-meddle.rules; udevadm control --reload'
echo 'ACTION=="remove", SUBSYSTEM=="infiniband", RUN+="/sbin/modprobe ib_ipoib"' >/etc/udev/rules.d/99-meddle.rules
udevadm control --reload
remember_state

# shellcheck disable=SC2016 # for the inner shell
start_job storm bash -c 'while sleep 0.1; do IFACE=ibs6 /etc/network/if-up.d/rdma-stack; echo >>/tmp/hook-calls; done'
rounds=(1 2 7 12)
[[ ! ${SOAK-} ]] || rounds=({1..20})
for round in "${rounds[@]}"; do
    case $round in
    7 | 17) how=(--scope=stack) ;;
    12) how=(--scope=hardware) ;;
    *[2468]) how=(ibp0s6) ;;
    *) how=() ;;
    esac
    step "Round $round ${how[*]}"
    expect_exit 0 rdma-stack-restart --quiet "${how[@]}"
done
systemctl stop storm
step "$(wc -l </tmp/hook-calls) hook calls"
expect test "$(wc -l </tmp/hook-calls)" -ge ${#rounds[@]}
expect_same_state
