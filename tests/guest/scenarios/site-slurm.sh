# shellcheck shell=bash
# guest: release site-tools timeout=900
# The guide's health check and gate, under Debian's slurmctld and slurmd, on a node that boots before its subnet manager.

defer 'rm -rf /etc/systemd/system/slurmd.service.d /usr/local/sbin/rdma-health /tmp/job-ran; systemctl daemon-reload'
defer 'systemctl stop slurmd slurmctld munge; sed -i /node07/d /etc/hosts'
hostname node07
ip link add d-slurm up type dummy
ip address add 192.0.2.7/24 dev d-slurm
echo '192.0.2.7 node07' >>/etc/hosts
hide_libibverbs
configure '[group compute]' "ports = $(pci_address 6)"
plug_adapter
settle

recipe fleets Slurm sh >/usr/local/sbin/rdma-health
chmod +x /usr/local/sbin/rdma-health
cat >/etc/slurm/slurm.conf <<END
ClusterName=lab
SlurmctldHost=node07
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
ProctrackType=proctrack/linuxproc
MessageTimeout=60
HealthCheckProgram=/usr/local/sbin/rdma-health
HealthCheckInterval=10
NodeName=node07
PartitionName=all Nodes=node07 Default=YES
END

# node_is REGEX: its state, and then the reason for it.
node_is() {
    local node
    node=$(sinfo --noheader --nodes=node07 --format='%T %E')
    [[ $node =~ ^$1$ ]] || { echo "the node is: $node" >&2 && return 1; }
}

# Slow, to leave the processors to Slurm.
await_node() { within=120 eventually eval "sleep 1; node_is '$1'"; }

# The script starts by running sinfo, so its second start shows that a whole run is over.
await_health_check() {
    inotifywait -qq --timeout 120 --event open /usr/bin/sinfo
    sleep 1
    inotifywait -qq --timeout 120 --event open /usr/bin/sinfo
}

step "With no subnet manager, the node is drained and takes no job"
systemctl start munge slurmctld
eventually scontrol ping
systemctl start slurmd
await_node 'drained rdma-stack: error: .*'
sbatch --chdir /tmp --output /dev/null --wrap 'touch /tmp/job-ran'
await_health_check
expect prints PENDING squeue --noheader --format=%T

step "Once the port is active, the node returns by itself and runs the job"
adapter_knob port_state 4
within=180 eventually test -e /tmp/job-ran
await_node 'idle none'

step "A link with one lane drains it, until it is mended"
adapter_knob width 1
await_node 'drained rdma-stack: .*\[link-1x\]'
adapter_knob width 2
await_node 'idle none'

step "A typo outside a group drains nothing"
printf '%s\n' '[modules]' 'skpi = ib_srp' >/etc/rdma/rdma-stack.conf.d/typo.conf
await_health_check
expect node_is 'idle none'
rm /etc/rdma/rdma-stack.conf.d/typo.conf

step "An admin's own drain stands"
scontrol update NodeName=node07 State=DRAIN Reason='new memory'
await_health_check
expect node_is 'drained new memory'
scontrol update NodeName=node07 State=RESUME
await_node 'idle none'

step "A lost adapter drains it"
unplug_adapter
await_node 'drained rdma-stack: .*\[(expected-port|no-devices)\]'

step "Behind the gate, slurmd starts when the adapter is back"
systemctl stop slurmd
mkdir /etc/systemd/system/slurmd.service.d
recipe fleets 'A gate for slurmd or Lustre' ini >/etc/systemd/system/slurmd.service.d/override.conf
systemctl daemon-reload
systemctl start --no-block slurmd
eventually prints activating systemctl show --property ActiveState --value rdma-stack-gate.service
expect not is_active slurmd
plug_adapter
eventually is_active slurmd
await_node 'idle none'
