# shellcheck shell=bash
# guest: not-installed
# An image is built on a live node, in a chroot that can see the node's /proc, /sys and /run.

run_rdma_ndd_with_site_format
daemon=$(pgrep --exact rdma-ndd) writes=$(adapter_knob writes)

mkdir -p /run/image/{upper,work,root}
defer 'umount --recursive /run/image/root; rm -r /run/image'
mount -t overlay -o lowerdir=/,upperdir=/run/image/upper,workdir=/run/image/work image /run/image/root
for directory in proc sys dev run share; do
    mount --bind --make-private /$directory /run/image/root/$directory
done
in_image() { chroot /run/image/root "$@"; }

expect_node_untouched() {
    settle
    expect prints "$writes" adapter_knob writes
    expect prints "$daemon" pgrep --exact rdma-ndd
    expect not has_process rdma-stack
    expect not is_loaded ib_ipoib
    expect test ! -e /run/rdma-stack
}

step "The install starts nothing, loads nothing and writes no description"
in_image dpkg --install "$(package_file 'rdma-stack_*.deb')"
expect_node_untouched

step "Nor does a hook that runs in there"
in_image /etc/network/if-up.d/rdma-stack
expect_node_untouched

step "The site's format is carried into the image, however it was given to rdma-ndd"
copied=/run/image/root/etc/rdma/rdma-stack.conf.d/10-rdma-ndd.conf
expect grep -qx 'format = "%h site %d"' $copied

# copy_format LINE...: from a drop-in with these lines.
copy_format() {
    rm -f $copied
    printf '%s\n' '[Service]' "$@" >/run/image/root/etc/systemd/system/rdma-ndd.service.d/site.conf
    expect_exit 0 in_image /usr/libexec/rdma-stack/copy-ndd-format
}
copy_format 'Environment=RDMA_NDD_ND_FORMAT=old' $' Environment = A=1 RDMA_NDD_ND_FORMAT="%%d of %%h" B=2\r' \
    '#Environment=RDMA_NDD_ND_FORMAT=comment'
expect grep -qx 'format = "%d of %h"' $copied
echo "RDMA_NDD_ND_FORMAT='%h (%d)'" >/run/image/root/etc/default/rdma-ndd
copy_format EnvironmentFile=-/etc/default/rdma-ndd Environment=RDMA_NDD_ND_FORMAT=loses
expect grep -qx 'format = "%h (%d)"' $copied

step "But not a format that we would reject, nor over one of our own"
copy_format 'Environment="RDMA_NDD_ND_FORMAT=%%h %%z"'
expect_output 'cannot use the format'
expect test ! -e $copied
printf '[Description]\r\n  FORMAT = %%h %%d\r\n' >/run/image/root/etc/rdma/rdma-stack.conf.d/05-ours.conf
copy_format 'Environment="RDMA_NDD_ND_FORMAT=%%h"'
expect_output 'keeping the format in our own configuration'
expect test ! -e $copied

step "Purging it from the image leaves the node alone too"
in_image dpkg --purge rdma-stack
expect_node_untouched
