# shellcheck shell=bash disable=SC2034,SC2154
# The distro packages that each job of ./dev needs. Sourced.

declare -A apt_packages=(
    [build]='g++ cmake make ninja-build pkgconf libsystemd-dev libudev-dev libkmod-dev libinih-dev libibverbs-dev libmnl-dev libjansson-dev'
    [try]='python3'
    [test]='catch2 python3-pytest'
    [sanitizers]='clang libclang-rt-dev'
    [extra-tests]='ibsim-utils libopensm-dev libwrap0 infiniband-diags clustershell strace'
    [lint]='git clang-format clang-tidy shellcheck flake8 mypy'
    [package]='git build-essential ccache debhelper rpm lintian rpmlint'
    [guest]='qemu-system-x86 mmdebstrap debian-archive-keyring e2fsprogs mount'
    [compilers]='g++-11'
    [aarch64]='g++-aarch64-linux-gnu qemu-user mmdebstrap debian-archive-keyring'
    [bench]='hyperfine jq strace'
)

declare -A dnf_packages=(
    [build]='gcc-c++ cmake make ninja-build pkgconf systemd-devel kmod-devel inih-devel rdma-core-devel libmnl-devel jansson-devel'
    [try]='python3'
    [test]='catch-devel python3-pytest'
    [sanitizers]='clang compiler-rt'
    [lint]='git clang-tools-extra ShellCheck python3-flake8 python3-mypy'
    [package]='git rpm-build systemd-rpm-macros rpmlint'
    [bench]='hyperfine jq strace'
)

apt_has() { [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]; }

dnf_has() { rpm --quiet --query --whatprovides "$1"; }

apt_update() { as_root apt-get -qq update || say "Some package lists could not be updated; going on with the rest"; }

apt_install() {
    apt_update
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq -o DPkg::Lock::Timeout=600 install --no-install-recommends "$@" >/dev/null
}

dnf_install() { as_root dnf --assumeyes --quiet install "$@"; }

# need JOB...: installs what is missing, and says so first.
need() {
    local manager job package missing=()
    if command -v apt-get >/dev/null; then
        manager=apt
    elif command -v dnf >/dev/null; then
        manager=dnf
    else
        say "Found neither apt nor dnf; tools/dependencies.sh lists what to install"
        return
    fi
    local -n packages=${manager}_packages
    for job; do
        [[ ${packages[$job]-} ]] || die "the $job job needs a Debian machine"
        for package in ${packages[$job]}; do
            "${manager}_has" "$package" || missing+=("$package")
        done
    done
    ((${#missing[@]})) || return 0
    say "Installing with $manager, as root: ${missing[*]}"
    "${manager}_install" "${missing[@]}"
}

# borrow PROGRAM PACKAGE: puts a program on the PATH without installing its package, which would enable a daemon.
# A developer's machine must not become a subnet manager by running the tests.
borrow() {
    PATH=$PATH:/usr/sbin:$cache/borrowed/usr/bin:$cache/borrowed/usr/sbin
    if command -v "$1" >/dev/null || ! command -v apt-get >/dev/null; then return; fi
    say "Unpacking $2 in $cache/borrowed, for $1"
    apt_update
    mkdir -p "$cache/borrowed"
    (cd "$cache/borrowed" && apt-get -qq download "$2" && dpkg-deb --extract "$2"_*.deb . && rm "$2"_*.deb)
}
