# shellcheck shell=bash
# What ./dev and the guest runner share. Sourced.

cache=${RDMA_STACK_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rdma-stack}

# Lets builds in different directories and locales share what they compile. Each sets CCACHE_BASEDIR to its sources.
# The cache is named here because debhelper changes HOME.
if CCACHE_DIR=$(ccache --get-config cache_dir 2>/dev/null); then
    export CCACHE_DIR CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_NOHASHDIR=1 CCACHE_SLOPPINESS=locale
fi

say() { printf '==> %s\n' "$*" >&2; }

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 2
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# A short hash of standard input, to name a cache entry by what went into it.
digest() { sha256sum | cut -c1-12; }

# build_once PATH COMMAND...: runs COMMAND unless PATH exists. Whoever builds in the same entry of the
# cache waits for the first.
build_once() {
    local result=$1 entry=${1#"$cache"/}
    shift
    [[ -e $result ]] && return
    mkdir -p "$cache"
    (
        flock 8
        [[ -e $result ]] || "$@" >&2 8>&-
    ) 8>"$cache/${entry%%/*}.lock"
}

# Prints this machine's Debian archives as sources for SUITE, without third-party ones. Where there are none, it
# prints nothing and mmdebstrap uses its default.
debian_sources() {
    local suite=$1
    # shellcheck disable=SC2016 # apt expands these
    apt-get indextargets --format '$(REPO_URI) $(CODENAME)' 'Origin: Debian' 'Identifier: Packages' 'Component: main' |
        sed -E "s/^(\S+) [a-z]+/deb \1 $suite/; s/$/ main/" | sort -u
}

# bootstrap_debian SUITE DIRECTORY [MMDEBSTRAP_OPTION...]
bootstrap_debian() {
    local suite=$1 directory=$2 sources settings
    shift 2
    mapfile -t sources < <(debian_sources "$suite")
    mapfile -t settings < <(apt-config dump --format='--aptopt=%f "%v"%n' --no-empty \
        Acquire::http::Proxy Acquire::https::Proxy Acquire::Check-Date Acquire::Check-Valid-Until)
    as_root rm -rf --one-file-system "$directory"
    mkdir -p "${directory%/*}"
    as_root mmdebstrap --quiet --variant=apt --dpkgopt=force-unsafe-io "${settings[@]}" "$@" \
        "$suite" "$directory" "${sources[@]}"
}
