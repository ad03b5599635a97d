# shellcheck shell=bash disable=SC2016 # the hook and the job expand their own variables
# The gate outlasts a broken file, and holds for a slow setting and a hook. It does not hold for what has failed.

hostname node07
hide_libibverbs
defer "rm -f $lab_options /run/hook-* /run/job-saw; remove_all_devices; reload_test_adapter"
use_roce_adapters
reload_test_adapter

defer 'systemctl stop job.service; rm -f /run/systemd/system/job.service; systemctl daemon-reload'
cat >/run/systemd/system/job.service <<'END'
[Unit]
Requires=rdma-stack-gate.service
After=rdma-stack-gate.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh -c 'cat /sys/class/infiniband/*/tc/1/traffic_class /run/hook-ended >/run/job-saw'
END
systemctl daemon-reload

gate_says() { [[ $(systemctl show -P StatusText rdma-stack-gate.service) =~ $1 ]]; }
expect_held_for() {
    eventually gate_says "$1"
    eventually journal_has "waiting: .*$1" --unit rdma-stack-gate.service
    expect not is_active job.service
}

step "A mistake in a group holds it, also in a file that root does not own"
configure '[group rails]' "ports = $(pci_address 6)" 'rate = fast'
chown nobody /etc/rdma/rdma-stack.conf.d/50-scenario.conf
chmod 600 /etc/rdma/rdma-stack.conf.d/50-scenario.conf
systemctl start --no-block job.service
expect_held_for '50-scenario.conf:3: expected a rate'

step "It follows the corrected file"
site_hook 10-slow 'until [ -e /run/hook-may-end ]; do sleep 0.2; done' \
    'rdma-stack wait --timeout 10 "$RDMA_DEVICE" && echo ended >/run/hook-ended'
configure '[group rails]' "ports = $(pci_address 6)" 'traffic-class = 106'
expect_held_for 'no port was found'

step "The port is active, but a setting takes 12 s, and then a hook runs"
echo 12000 >/sys/module/labcore/parameters/setting_delay
plug_card 6
eventually ip link set ens6 up
expect_held_for 'still waits for the site hooks and its RoCE settings'
expect_held_for 'still waits for the site hooks\.'
look_at_findings
expect found warning hook-pending 10-slow
touch /run/hook-may-end
eventually is_active job.service
expect prints $'Global tclass=106\nended' cat /run/job-saw

step "A setting that is unsupported, and a hook that has failed, hold nothing"
systemctl stop job.service
unplug_adapter 6
site_hook 10-slow 'exit 3'
defer 'echo 9 >/sys/module/labcore/parameters/dcbx'
echo 10 >/sys/module/labcore/parameters/dcbx
configure '[group rails]' "ports = $(pci_address 6)" 'pfc = 3' 'rate = fast'
plug_adapter 6
ip link set ens6 up
settle_settings
systemctl start --no-block job.service
expect_held_for 'expected a rate'
sed -i /fast/d /etc/rdma/rdma-stack.conf.d/50-scenario.conf
eventually is_active job.service
look_at_findings
expect found warning setting-unsupported pfc
expect found warning hook-failed 'exited with 3'
