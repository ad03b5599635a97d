# shellcheck shell=bash
# guest: soak timeout=900
# A restart under a random network is refused, ends equal, or names every difference. FIRST_SEED and SEEDS choose others.

hostname node07
path_off rdma-core
plug_layered_adapters 6 7
only_path none
skip_udev_rules systemd rdma-{hw-modules,ulp-modules,ndd} srp_daemon iwpmd
allow_tunnels
modprobe bonding max_bonds=0
# The judge lists the bridges' tables also under a VXLAN alone.
modprobe bridge
modprobe dummy numdummies=0
modprobe ifb numifbs=0
[[ ${SOAK-} ]] && seeds=30 || seeds=4
python3 /opt/tests/helpers/random_networks.py "${FIRST_SEED:-5}" "${SEEDS:-$seeds}"
