# shellcheck shell=bash disable=SC2154
# Builds for systems that this machine is not. Sourced by ./dev.

# Unoptimised, since these builds are about what compiles and what it computes.
cross_options=(-DCMAKE_BUILD_TYPE=None -DRDMA_STACK_WERROR=ON -DCMAKE_SKIP_RPATH=ON)

# conda-forge's sysroot is RHEL 8's glibc and kernel headers. Of this machine's headers, it gets only our libraries'.
make_rhel8_toolchain() {
    command -v micromamba >/dev/null || die "this needs micromamba, to fetch GCC 11 and RHEL 8's glibc from conda-forge"
    say "Fetching GCC 11, glibc 2.28 and Linux 4.18's headers to $1 (once)"
    rm -rf "$1"
    micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge \
        gxx_impl_linux-64=11 sysroot_linux-64=2.28 kernel-headers_linux-64=4.18
    mkdir "$1/ours"
    ln -s /usr/include/{systemd,infiniband,libmnl,ini.h,libkmod.h,libudev.h,jansson.h,jansson_config.h} "$1/ours"
}

# As with Red Hat's toolsets, the binary needs no newer libstdc++ than the system has.
build_for_rhel8() {
    local toolchain=$cache/rhel8-toolchain
    build_once "$toolchain/ours" make_rhel8_toolchain "$toolchain"
    compile build-rhel8 all "${cross_options[@]}" -DCMAKE_LIBRARY_ARCHITECTURE=x86_64-linux-gnu \
        -DCMAKE_CXX_COMPILER="$toolchain/bin/x86_64-conda-linux-gnu-g++" -DCMAKE_CXX_FLAGS="-isystem $toolchain/ours" \
        -DCMAKE_EXE_LINKER_FLAGS="-Wl,--allow-shlib-undefined -static-libstdc++ -static-libgcc"
}

# Only unpacked: nothing in it is run but through qemu-user by name, so no binfmt handler is needed.
make_aarch64_libraries() {
    local link
    say "Unpacking Debian's arm64 libraries in $1 (once)"
    bootstrap_debian "$(. /etc/os-release && echo "$VERSION_CODENAME")" "$1.part" --variant=extract --arch=arm64 \
        --skip=check/qemu --include="libstdc++6 $(grep -o 'lib[a-z]*-dev' <<<"${apt_packages[build]}" | xargs)"
    find "$1.part" -name '*.so*' -lname '/*' | while read -r link; do
        as_root ln -sfr "$1.part$(readlink "$link")" "$link"
    done
    as_root mv "$1.part" "$1"
}

# Emulated with 64 KiB pages, as on Grace.
build_for_aarch64() {
    local root libraries emulator
    root=$cache/aarch64-$(digest <<<"${apt_packages[build]}")
    libraries=$root/lib/aarch64-linux-gnu:$root/usr/lib/aarch64-linux-gnu
    emulator="$(command -v qemu-aarch64);-p;65536;-E;GCONV_PATH=$root/usr/lib/aarch64-linux-gnu/gconv"
    emulator+=";$root/lib/aarch64-linux-gnu/ld-linux-aarch64.so.1;--library-path;$libraries"
    build_once "$root" make_aarch64_libraries "$root"
    compile build-aarch64 all "${cross_options[@]}" -DBUILD_TESTING=ON \
        -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
        -DCMAKE_FIND_ROOT_PATH="$root" -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY \
        -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath-link,$libraries" \
        -DCMAKE_CROSSCOMPILING_EMULATOR="$emulator"
}
