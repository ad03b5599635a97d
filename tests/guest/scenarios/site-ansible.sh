# shellcheck shell=bash
# guest: release site-tools not-installed timeout=1200
# The real Ansible runs the guide's plays twice each, from a repository of our package and a driver's.

work=$(mktemp -d)
chmod 755 "$work"
cd "$work" || exit
drop_in=/etc/rdma/rdma-stack.conf.d/50-compute.conf
driver=/lib/modules/$(uname -r)/extra/labhca.ko
recipe ansible 'Install and declare' yaml >install.yml
recipe ansible 'Upgrade the driver' yaml >upgrade.yml
printf '%s\n' '[compute]' 'node07 ansible_connection=local ansible_python_interpreter=/usr/bin/python3' >inventory

# play STATUS FILE. Pipelining only saves time.
play() {
    expect_exit "$1" env LC_ALL=C.UTF-8 ANSIBLE_PIPELINING=1 ansible-playbook --inventory inventory \
        --extra-vars driver_package=labhca-driver "$2" </dev/null
}

# changed TASK: a condition, about the last play.
changed() { grep -A1 -F "TASK [$1" <<<"$output" | grep '^changed:'; }

# pack_driver VERSION: with the test adapter's module under a build id of its own.
pack_driver() {
    mkdir -p driver/DEBIAN "driver${driver%/*}"
    printf '%s\n' 'Package: labhca-driver' "Version: $1" 'Architecture: all' 'Maintainer: none' \
        'Description: the test adapter' >driver/DEBIAN/control
    python3 - "$driver" /sys/module/labhca/notes/.note.gnu.build-id "driver$driver" <<'END'
import sys
module, note = (open(path, "rb").read() for path in sys.argv[1:3])
open(sys.argv[3], "wb").write(module.replace(note, note[:-4] + b"new!"))
END
    dpkg-deb -Znone --build driver repository
}

hostname node07
hide_libibverbs
# An option, so that the port is active again after the restart.
echo 'options labhca port_state=4' >/etc/modprobe.d/labhca-active.conf
adapter_knob port_state 4
plug_adapter 6

mkdir repository
cp "$(package_file 'rdma-stack_*.deb')" repository
cp "$driver" old-driver
pack_driver 2
(cd repository && dpkg-scanpackages . >Packages)
echo "deb [trusted=yes] file:$work/repository ./" >/etc/apt/sources.list.d/site.list
defer "dpkg --purge rdma-stack labhca-driver; cp $work/old-driver $driver; remove_all_devices; rmmod labhca"
defer 'rm /etc/apt/sources.list.d/site.list'
apt-get -qq update -o Dir::Etc::SourceList=/etc/apt/sources.list.d/site.list -o Dir::Etc::SourceParts=-

step "The first run installs, declares and renames"
printf '%s\n' '[group compute]' "ports = $(pci_address 6)" 'name = rail%i' >compute.conf
play 0 install.yml
expect changed 'Install the package'
expect changed Declare
expect changed Apply
expect described rail0 'node07 rail0'

step "The second changes nothing"
play 0 install.yml
expect_output 'ok=4 +changed=0 '

step "A bad drop-in never reaches the node"
cp compute.conf good.conf
echo 'rat = 100' >>compute.conf
play 2 install.yml
expect_output 'failed to validate.*did you mean'
expect cmp good.conf "$drop_in"
expect prints 50-compute.conf ls -A "${drop_in%/*}"

step "The upgrade restarts the driver, once"
play 0 upgrade.yml
expect changed 'Install the newest'
expect changed Restart
expect grep -q 'new!' /sys/module/labhca/notes/.note.gnu.build-id
expect described rail0 'node07 rail0'
play 0 upgrade.yml
expect_output 'ok=5 +changed=0 '
