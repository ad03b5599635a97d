# shellcheck shell=bash
# A unit ordered after a wait unit starts only once the port is ready.

# add_job NAME WAIT_UNIT: a unit that records the state of the port when it starts.
add_job() {
    defer "systemctl stop $1.service; rm -f /run/systemd/system/$1.service /run/$1.saw"
    printf '%s\n' '[Unit]' "Requires=$2" "After=$2" '[Service]' 'Type=oneshot' \
        "ExecStart=cp /sys/class/infiniband/ibp0s6/ports/1/state /run/$1.saw" >"/run/systemd/system/$1.service"
}

# set_wait_options UNIT OPTIONS
set_wait_options() {
    defer "rm -r '/run/systemd/system/$1.d'; systemctl daemon-reload"
    mkdir "/run/systemd/system/$1.d"
    printf '[Service]\nEnvironment="WAIT_OPTIONS=%s"\n' "$2" >"/run/systemd/system/$1.d/options.conf"
}

# Its process has looked at the ports at least twice more, and goes on waiting.
expect_still_waiting() {
    local pid
    eventually not prints 0 systemctl show --property MainPID --value "$1"
    pid=$(systemctl show --property MainPID --value "$1")
    eventually prints rdma-stack cat "/proc/$pid/comm"
    eventually has_slept "$pid" $(($(sleeps_of "$pid") + 3))
}

sleeps_of() { sed -n 's/^voluntary_ctxt_switches:\s*//p' "/proc/$1/status"; }

has_slept() { (($(sleeps_of "$1") >= $2)); }

step "The units are off by default"
expect_exit 1 systemctl is-enabled rdma-stack-wait.service rdma-stack-wait@.service
expect_output '^disabled.disabled$'

escaped=$(systemd-escape --template rdma-stack-wait@.service infiniband,port=1)
add_job any-job rdma-stack-wait.service
add_job address-job "$escaped"
add_job hopeless-job rdma-stack-wait@ibs6.service
set_wait_options rdma-stack-wait.service '--timeout 300'
set_wait_options "$escaped" '--address --timeout 300'
set_wait_options rdma-stack-wait@ibs6.service '--timeout 0.5'
systemctl daemon-reload

step "They hold through no device at all, and through INIT"
systemctl start --no-block any-job.service address-job.service
expect_still_waiting rdma-stack-wait.service
plug_adapter
expect_still_waiting rdma-stack-wait.service
expect test ! -e /run/any-job.saw

step "A timeout names the cause, and the job never starts"
expect_exit 1 systemctl start hopeless-job.service
eventually journal_has 'ibp0s6:1 is in INIT.*subnet manager'
expect test ! -e /run/hopeless-job.saw

step "The port becomes active"
adapter_knob port_state 4
eventually prints '4: ACTIVE' cat /run/any-job.saw
expect_still_waiting "$escaped"
expect test ! -e /run/address-job.saw

step "Its interface gets an address"
ip address add 198.51.100.7/24 dev ibs6
eventually prints '4: ACTIVE' cat /run/address-job.saw

step "An active port is not ready until udev has given its interface its name"
defer 'udevadm control --start-exec-queue'
udevadm control --stop-exec-queue
plug_card 7
eventually rdma-stack find "$(pci_address 7),active" --print netdev
expect_exit 1 rdma-stack wait --timeout 0 "$(pci_address 7)"
expect_output 'udev has not finished with ib0'
udevadm control --start-exec-queue
rdma-stack wait "$(pci_address 7)"
expect prints ibs7 rdma-stack find "$(pci_address 7)" --print netdev
