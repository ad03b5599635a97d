# shellcheck shell=bash
# guest: soak timeout=900
# A restart under a random network is refused, ends equal, or names every difference. FIRST_SEED and SEEDS choose others.

hostname node07
path_off rdma-core
plug_layered_adapters 6 7
only_path none
# Other packages' rules start several programs for each new link, which would take most of a seed's time.
defer 'find /run/udev/rules.d -lname /dev/null -delete; udevadm control --reload'
mkdir -p /run/udev/rules.d
for rule in /usr/lib/udev/rules.d/*-{ifupdown,nm-*,systemd,rdma-hw-modules,rdma-ulp-modules,rdma-ndd,srp_daemon,iwpmd}.rules; do
    ln -s /dev/null "/run/udev/rules.d/${rule##*/}"
done
udevadm control --reload
allow_tunnels
modprobe bonding max_bonds=0
# The judge lists the bridges' tables also under a VXLAN alone.
modprobe bridge
modprobe dummy numdummies=0
modprobe ifb numifbs=0
[[ ${SOAK-} ]] && seeds=30 || seeds=4
python3 /opt/tests/helpers/random_networks.py "${FIRST_SEED:-5}" "${SEEDS:-$seeds}"
