# shellcheck shell=bash
# A module that could not be loaded again is found before anything is unloaded.

skip_udev_rules
plug_layered_adapters 6
extra=/lib/modules/$(uname -r)/extra
cp -r "$extra" /tmp/modules-before
defer "cp /tmp/modules-before/* $extra; rm -r /tmp/modules-before"

# upgrade MODULE: gives the file another build id, and labcore_owns_pci another version.
upgrade() {
    python3 - "$extra/$1.ko" "/sys/module/$1/notes/.note.gnu.build-id" /tmp/modules-before/labhca.ko <<'END'
import sys
file, note, driver = (open(path, "rb").read() for path in sys.argv[1:])
# An entry of __versions is a checksum of eight bytes, then the name, padded with zeros.
at = driver.index(b"labcore_owns_pci" + bytes(8))
version = driver[at - 8:at - 4]
open(sys.argv[1], "wb").write(file.replace(note, note[:-4] + b"new!").replace(version, b"new!"))
END
}

step "The file is gone"
rm "$extra/labhca.ko"
expect_refusal 'labhca could not be loaded again: .*/labhca.ko is gone' --force
cp /tmp/modules-before/labhca.ko "$extra"

step "The index that modprobe reads is gone"
index=${extra%/*}/modules.dep.bin
defer "mv /tmp/modules.dep.bin $index 2>/dev/null || true"
mv "$index" /tmp
expect_refusal 'labhca could not be loaded again: the running kernel has no file for it' --force
mv /tmp/modules.dep.bin "$index"

step "The driver was built for another core"
upgrade labhca
expect_refusal 'its version of the symbol labcore_owns_pci is not that of labcore' --force --scope=hardware

rdma-stack check >/tmp/findings || true
expect grep 'rdma-stack restart --scope=driver' /tmp/findings

step "Both were upgraded, and the old core would stay"
upgrade labcore
expect_refusal 'the old labcore (stays|would stay) loaded.*use --scope=hardware' --force

rdma-stack check >/tmp/findings || true
expect grep 'rdma-stack restart --scope=hardware' /tmp/findings

step "The scope that was named works"
remember_state
expect_exit 0 rdma-stack-restart --if-needed
expect_output 'Restart needed: these modules were replaced'
expect grep -q 'new!' /sys/module/labhca/notes/.note.gnu.build-id
expect_same_state
expect not grep restart-needed <(rdma-stack check --json)

expect_no_restart() {
    local before
    before=$(identity_of /sys/class/infiniband/*)
    expect_exit 0 rdma-stack-restart --if-needed
    expect_output 'No restart is needed'
    expect prints "$before" identity_of /sys/class/infiniband/*
}
expect_no_restart

step "A restart that brings the old file back says so"
cp "$extra/labhca.ko" /tmp/old-labhca.ko
python3 - "$extra/labhca.ko" /sys/module/labhca/notes/.note.gnu.build-id <<'END'
import sys
file, note = (open(path, "rb").read() for path in sys.argv[1:])
open(sys.argv[1], "wb").write(file.replace(note, note[:-4] + b"next"))
END
# shellcheck disable=SC2154 # from restart.sh
echo 'install labhca insmod /tmp/old-labhca.ko port_state=4 || test -e /sys/module/labhca' >>"$lab_options"
expect_exit 1 rdma-stack-restart --if-needed
expect_output 'Missing: the change that the restart was for: these modules were replaced.*labhca'
mv /tmp/old-labhca.ko "$extra/labhca.ko"

step "A changed option is picked up once, with the least scope"
core=$(identity_of /sys/module/labcore)
set_lab_options '' width=0x1
expect grep -q 'labhca runs with width=2, and modprobe.d says width=0x1' <(rdma-stack check)
expect jq -e '.changed and .scope == "driver"' <(rdma-stack restart --if-needed --json)
expect prints 1 parameter labhca width
expect prints "$core" identity_of /sys/module/labcore
expect_no_restart

step "So is one that the driver rounds"
echo 'options ib_ipoib send_queue_size=100' >/etc/modprobe.d/ipoib.conf
defer 'rm /etc/modprobe.d/ipoib.conf; rmmod ib_ipoib'
expect jq -e '.changed and .scope == "stack"' <(rdma-stack restart --if-needed --json)
expect prints 128 parameter ib_ipoib send_queue_size
expect_no_restart
expect not grep restart-needed <(rdma-stack check --json)
