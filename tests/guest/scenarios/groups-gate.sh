# shellcheck shell=bash
# A service behind the gate starts by itself when the ports come late, and never while a declared one is missing.

# The lines of the recipe in docs/fleets.md.
defer 'systemctl stop job.service; rm -f /run/systemd/system/job.service; systemctl daemon-reload'
cat >/run/systemd/system/job.service <<'END'
[Unit]
Requires=rdma-stack-gate.service
After=rdma-stack-gate.service

[Service]
ExecStart=/bin/sleep infinity
END
systemctl daemon-reload
hide_libibverbs
configure '[group compute]' "ports = $(pci_address 6) $(pci_address 7)"

# The gate has looked at the ports at least twice more, and the job still waits.
expect_held() {
    local pid sleeps
    eventually not prints 0 systemctl show --property MainPID --value rdma-stack-gate.service
    pid=$(systemctl show --property MainPID --value rdma-stack-gate.service)
    eventually prints rdma-stack cat "/proc/$pid/comm"
    sleeps=$(sleeps_of "$pid")
    eventually has_slept "$pid" $((sleeps + 3))
    expect not is_active job.service
}

sleeps_of() { sed -n 's/^voluntary_ctxt_switches:\s*//p' "/proc/$1/status"; }

has_slept() { (($(sleeps_of "$1") >= $2)); }

step "The subnet manager comes late"
plug_adapter 6
plug_adapter 7
systemctl start --no-block job.service
expect_held
expect prints infinity systemctl show --property TimeoutStartUSec --value rdma-stack-gate.service
adapter_knob port_state 4
eventually is_active job.service
expect_exit 0 rdma-stack check

step "A declared adapter is unplugged: check fails, and the running job is left alone"
unplug_adapter 7
expect_exit 1 rdma-stack check --quiet
expect_output "0000:00:07.0.*expected-port"
expect_exit 1 rdma-stack wait --timeout 0
expect is_active job.service

step "The earlier success does not let the job start again"
systemctl stop job.service
systemctl start --no-block job.service
expect_held
plug_adapter 7
eventually is_active job.service
