# shellcheck shell=bash
# Builds the guest's disk, and keeps its root as a place to build modules in. This file, with the suite's own in
# suites/ if there is one, is the image's cache key.

image_packages=(
    linux-image-amd64 linux-headers-amd64 make busybox-static initramfs-tools dracut-core
    systemd systemd-sysv udev dbus polkitd libpam-systemd kmod procps psmisc pciutils sudo tmux rpm bash-completion
    iproute2 iputils-ping ethtool ifupdown isc-dhcp-client dhcpcd network-manager dnsmasq-base
    openssh-server openssh-client nvme-cli
    rdma-core ibverbs-providers ibverbs-utils rdmacm-utils infiniband-diags ibacm opensm
    libinih1 libjansson4 libmnl0
    jq python3 strace linux-perf hyperfine inotify-tools xz-utils zstd
)
image_options=()

# Leaving these out makes the image, and every depmod, several times quicker.
unused_modules=(sound drivers/{gpu,media,iio,staging,comedi,usb,hid,input,isdn,bluetooth,net/wireless}
    fs/{btrfs,xfs,ocfs2,f2fs,bcachefs})

build_image() {
    local suite=$1 image=$2 root=$2/root module excludes=()
    say "Building the Debian $suite guest in $image (once, a few minutes)"
    for module in "${unused_modules[@]}"; do
        excludes+=("--dpkgopt=path-exclude=*/lib/modules/*/kernel/$module/*")
    done
    # shellcheck disable=SC2016 # mmdebstrap gives its hooks the root as $1
    bootstrap_debian "$suite" "$root" --include="${image_packages[*]}" "${excludes[@]}" "${image_options[@]}" \
        --dpkgopt='path-exclude=/usr/share/locale/*' \
        --essential-hook='chroot "$1" dpkg-divert --quiet --no-rename /usr/sbin/update-initramfs' \
        --essential-hook='ln -s /bin/true "$1/usr/sbin/update-initramfs"'

    as_root chroot "$root" bash -euc "$(declare -f quieten_boot); quieten_boot"
    as_root mke2fs -q -F -t ext4 -O ^has_journal -d "$root" "$image/disk.part" 4G
    mv "$image/disk.part" "$image/disk"
}

# In the image: no name, and no service that a scenario did not ask for.
quieten_boot() {
    rm -rf /etc/hostname /etc/resolv.conf /var/log/journal /etc/systemd/system/*.wants /etc/rc?.d/S*
    printf '127.0.0.1 localhost\n::1 localhost\n' >/etc/hosts
    touch /etc/resolv.conf /etc/.updated /var/.updated
    systemd-machine-id-setup
    systemctl --quiet mask getty.target timers.target remote-fs.target cryptsetup.target \
        systemd-{binfmt,random-seed,pstore,update-utmp,update-utmp-runlevel,remount-fs,sysusers}.service \
        modprobe@{drm,efi_pstore,fuse,loop,dm_mod}.service {dev-hugepages,dev-mqueue,sys-kernel-debug,sys-kernel-tracing}.mount \
        proc-sys-fs-binfmt_misc.automount tmp.mount
    mkdir /share
}
