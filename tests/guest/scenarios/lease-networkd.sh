# shellcheck shell=bash
# systemd-networkd has no hooks. It gives the leased name to hostnamed, and the watcher takes it from there.

plug_adapter
add_soft_roce rxe0
only_path watcher
offer_lease node07

defer 'systemctl stop systemd-networkd.{socket,service}; rm -r /run/systemd/network'
mkdir -p /run/systemd/network
printf '%s\n' '[Match]' Name=lan0 '[Network]' DHCP=ipv4 >/run/systemd/network/lan0.network
systemctl start systemd-networkd.service

eventually described ibp0s6 'node07 ibp0s6'
eventually described rxe0 'node07 rxe0'
expect has_lease
