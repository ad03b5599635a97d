# shellcheck shell=bash
# guest: not-installed release site-tools timeout=900
# The test in debian/tests, as Debian's CI runs it: on the deb, installed in a minimal chroot.

defer 'umount /srv/testbed/proc; rm -rf --one-file-system /srv/testbed /srv/source'
mkdir /srv/testbed /srv/source
tar --extract -C /srv/testbed --file /srv/chroot.tar.gz
mount -t proc proc /srv/testbed/proc
tar --extract -C /srv/source --strip-components=1 --file "$(package_file 'rdma-stack-*.tar.gz')"
# This marks the tree as built, so that autopkgtest takes it as it is.
touch /srv/source/debian/files

expect_exit 0 autopkgtest --no-built-binaries "$(package_file 'rdma-stack_*.deb')" /srv/source/ -- chroot /srv/testbed
expect_output 'sample-host +PASS'
