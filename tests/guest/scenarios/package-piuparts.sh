# shellcheck shell=bash
# guest: not-installed release site-tools timeout=1500
# Debian's own test of install, upgrade and purge, in a minimal chroot.

# piuparts upgrades from what apt knows, so the chroot gets an archive that holds the last release.
defer 'rm -rf /srv/archive /srv/scripts'
mkdir /srv/archive /srv/scripts
cp "$(package_file last-release.deb)" /srv/archive
(cd /srv/archive && apt-ftparchive packages . >Packages)
install <(printf '%s\n' '#!/bin/sh' 'echo "deb [trusted=yes] file:/srv/archive ./" >/etc/apt/sources.list') \
    /srv/scripts/post_chroot_unpack_archive

# debconf makes tmp.ci at the first install of any package, since the chroot has apt-utils for autopkgtest.
expect_exit 0 piuparts --basetgz /srv/chroot.tar.gz --distribution bookworm --keep-sources-list --no-eatmydata \
    --ignore-regex '/var/cache/debconf/tmp\.ci/?' \
    --bindmount /srv/archive --scriptsdir /srv/scripts --log-level info "$(package_file 'rdma-stack_*.deb')"
expect_output 'PASS: Installation and purging test'
expect_output 'PASS: Installation, upgrade and purging tests'
