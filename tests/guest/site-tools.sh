# shellcheck shell=bash
# Builds a second disk for the scenarios marked "site-tools": the guest's root, with more of what sites and distros run.
# Only a release needs it. This file is its cache key, within the image that it starts from.

site_packages=(slurmctld slurmd slurm-client munge sosreport ansible-core python3-apt piuparts autopkgtest dpkg-dev)

# piuparts and autopkgtest install into this chroot. The guest has no mirror, so what they need is there already.
chroot_packages=(apt-utils libinih1 libjansson4 libkmod2 libmnl0 libsystemd0 libudev1)

# In a mount namespace: installs the packages on a layer over ROOT, which stays as it is, and writes that to DISK.
layer_site_tools() {
    local root=$1 scratch=$2 disk=$3 file
    shift 3
    mount -t tmpfs layer "$scratch/layer"
    cd "$scratch/layer" || return
    mkdir upper work root
    mount -t overlay -o "lowerdir=$root,upperdir=upper,workdir=work" site-tools root
    mount -t proc proc root/proc
    for file in /dev /etc/resolv.conf /etc/hosts; do
        mount --bind "$file" "root$file"
    done
    install <(printf '#!/bin/sh\nexit 101\n') root/usr/sbin/policy-rc.d
    chroot root apt-get -qq update
    DEBIAN_FRONTEND=noninteractive chroot root apt-get -qq install --no-install-recommends "$@" >log 2>&1 ||
        { tail -n 40 log && return 1; }
    chroot root apt-get clean
    umount root/{proc,dev,etc/resolv.conf,etc/hosts}

    # As in the first disk: no mirror, and no service that a scenario did not ask for.
    rm -rf root/usr/sbin/policy-rc.d root/var/lib/apt/lists/* root/etc/systemd/system/*.wants root/etc/rc?.d/S*
    cp "$scratch/chroot.tar.gz" root/srv/chroot.tar.gz
    mke2fs -q -F -t ext4 -O ^has_journal -d root "$disk" 4G
}

build_site_tools() {
    local suite=$1 root=$2 disk=$3 scratch=$3.scratch
    say "Building the guest's disk with a site's tools in $disk (once, a few minutes)"
    mkdir -p "$scratch/layer"
    # shellcheck disable=SC2016 # mmdebstrap gives its hooks the root as $1
    bootstrap_debian "$suite" "$scratch/chroot.tar.gz" --include="${chroot_packages[*]}" \
        --dpkgopt='path-exclude=/usr/share/locale/*' --customize-hook=': >"$1/etc/apt/sources.list"'
    touch "$disk.part"
    as_root unshare --mount --pid --fork bash -euc "$(declare -f layer_site_tools); layer_site_tools \"\$@\"" - \
        "$root" "$scratch" "$disk.part" "${site_packages[@]}"
    rm -rf "$scratch"
    mv "$disk.part" "$disk"
}
