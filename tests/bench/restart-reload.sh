# shellcheck shell=bash
# In the guest: a restart of the driver against a bare reload of it, each until udev is idle.
# Every round starts from one adapter whose port is active, and whose IPoIB link is up and has an address.

hostname node07
defer 'rm -f /etc/modprobe.d/lab.conf'
echo 'options labhca port_state=4' >/etc/modprobe.d/lab.conf
adapter_knob port_state 4
plug_adapter
eventually is_active rdma-stack.service

ours() { rdma-stack-restart --quiet; }
bare() { modprobe -r labhca && modprobe labhca; }

# time_round WAY: adds its milliseconds to /tmp/reload-WAY.
time_round() {
    local device started
    ip -batch - <<<$'link set ibs6 up\naddress replace 10.2.0.1/24 dev ibs6'
    # udev may not yet have seen that the last restart's rules file is gone, and this round must not pay for that.
    udevadm control --reload
    settle
    device=$(identity_of /sys/class/infiniband/ibp0s6)
    started=${EPOCHREALTIME/./}
    "$1"
    udevadm settle
    echo $(((${EPOCHREALTIME/./} - started) / 1000)) >>"/tmp/reload-$1"
    expect not prints "$device" identity_of /sys/class/infiniband/ibp0s6 2>/dev/null
    eventually described ibp0s6 'node07 ibp0s6'
}

# The first round of each fills the caches.
for ((round = 0; round <= 7; round++)); do
    ((round != 1)) || rm /tmp/reload-{ours,bare}
    time_round ours
    time_round bare
done
for way in ours bare; do
    echo "$way, in ms: $(sort -n /tmp/reload-$way | xargs)"
done
median() { sort -n "/tmp/reload-$1" | sed -n 4p; }
echo "@row restart $(median ours) $(median bare)"
