# shellcheck shell=bash
# How a scenario states what must hold. Any command that fails ends the scenario too.

stop_at_first_failure() {
    set -Eeuo pipefail
    trap 'fail "exit status $? from: $BASH_COMMAND"' ERR
}

fail() {
    local frame place=''
    for frame in "${!BASH_SOURCE[@]}"; do
        [[ ${BASH_SOURCE[frame]} != /opt/scenarios/* ]] || place=${place:-"${BASH_SOURCE[frame]##*/}:${BASH_LINENO[frame - 1]}: "}
    done
    echo "$place$*" >&2
    exit 1
}

# A heading in the scenario's output.
step() { echo "[$SECONDS s] $*"; }

expect() { "$@" || fail "expected: $*"; }

not() { ! "$@"; }

# [within=SECONDS] eventually COMMAND...
eventually() {
    local deadline=$((SECONDS + ${within:-60}))
    until "$@" &>/dev/null; do
        ((SECONDS < deadline)) || { "$@" && return; } || fail "still not true after ${within:-60} s: $*"
        sleep 0.1
    done
}

# expect_exit STATUS COMMAND...: leaves both of the command's streams in $output.
expect_exit() {
    local wanted=$1 status=0
    shift
    output=$(trap - ERR && "$@" 2>&1) || status=$?
    [[ ! $output ]] || echo "$output"
    ((status == wanted)) || fail "exit status $status, not $wanted, from: $*"
}

# expect_output REGEX: about the last expect_exit.
expect_output() { [[ $output =~ $1 ]] || fail "expected the output to match: $1"; }

# The rest are conditions, for expect and eventually.

equal() { [[ $1 == "$2" ]] || { echo "got '$1', not '$2'" >&2 && return 1; }; }

# prints TEXT COMMAND...
prints() { equal "$("${@:2}")" "$1"; }

# journal_has REGEX [JOURNALCTL_OPTION...]: since the scenario began.
journal_has() { journalctl --boot --since "@${since:-0}" --output cat "${@:2}" | grep -E -- "$1" >/dev/null; }

is_active() { systemctl is-active --quiet "$1"; }

is_loaded() { [[ -e /sys/module/$1/initstate ]]; }
