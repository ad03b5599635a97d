# shellcheck shell=bash
# Runs the stages of ./dev test all and ./dev test release, some side by side, and reports their times and results. Sourced.

stages=build-stages

begin_stages() {
    rm -rf $stages
    mkdir $stages
}

# Sums the lines such as "3 passed, 1 failed" with which pytest, the linters and the guest end.
add_up() {
    grep -aE '^[0-9]+ (passed|failed|errors?)\b' | grep -oE '[0-9]+ (passed|failed|error)' |
        awk '{ sum[$2 == "passed"] += $1 } END { printf "%d passed, %d failed\n", sum[1], sum[0] }' || true
}

# stage NAME COMMAND...: a stage that fails without counting a failure counts as one. Never call it as a condition,
# where bash would ignore set -e in COMMAND; ask `passed` afterwards.
stage() {
    local log=$stages/$1.log started=$SECONDS status counts
    say "$1"
    set +e
    (set -e && "${@:2}") 2>&1 | tee "$log"
    status=${PIPESTATUS[0]}
    set -e
    counts=$(tac "$log" | grep -am1 -E '^[0-9]+ (passed|failed)' | add_up || true)
    ((status == 0)) || counts=${counts/%, 0 failed/, 1 failed}
    echo "$1 $((SECONDS - started)) $counts" >>$stages/results
}

passed() { grep -q "^$1 .*, 0 failed$" $stages/results; }

# in_idle_time stage NAME COMMAND...: keeps its output for the end, apart from the guest's.
in_idle_time() {
    (chrt --idle --pid 0 $BASHPID && "$@") >"$stages/$2.later" 2>&1 &
}

end_stages() {
    local name seconds counts
    wait
    cat $stages/*.later 2>/dev/null || true
    echo
    while read -r name seconds counts; do
        printf '%-18s %2d:%02d  %s\n' "$name" $((seconds / 60)) $((seconds % 60)) "${counts#0 passed, 0 failed}"
    done <$stages/results
    printf '%-18s %2d:%02d\n' 'in all' $((SECONDS / 60)) $((SECONDS % 60))
    counts=$(cut -d' ' -f3- $stages/results | add_up)
    echo "$counts"
    [[ $counts == *', 0 failed' ]]
}
