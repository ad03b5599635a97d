# shellcheck shell=bash
# Bash completion for rdma-stack and rdma-stack-restart. Commands and options are read from --help.

_rdma_stack_selectors() {
    local device port
    for device in "$1"/sys/class/infiniband/*; do
        [[ -e $device ]] || continue
        printf '%s\n' "${device##*/}"
        [[ $2 == *:* ]] || continue
        for port in "$device"/ports/*; do
            [[ ! -e $port ]] || printf '%s\n' "${device##*/}:${port##*/}"
        done
    done
    printf '%s\n' active infiniband roce iwarp opa
    sed -n 's/^\s*\[group\s\+\([[:alnum:]_.-]*\).*/@\1/p' "$1"/etc/rdma/rdma-stack.conf{,.d/*.conf} 2>/dev/null
}

# Puts what has been typed up to the last comma before each line.
_rdma_stack_after_commas() {
    while IFS= read -r word; do
        printf '%s\n' "${current%"${current##*,}"}$word"
    done
}

# Prints what may stand for a word of --help, such as DIR or SELECTOR. Uses the caller's variables.
_rdma_stack_values() {
    case $1 in
    *SELECTOR*) _rdma_stack_selectors "$root" "$current" | _rdma_stack_after_commas ;;
    OBSTACLE) printf '%s\n' process service storage kernel-user outside-module busy-module virtual-functions ssh \
        default-route cannot-restore | _rdma_stack_after_commas ;;
    *DIR*) compgen -d -- "$current" ;;
    *FILE*) compgen -f -- "$current" ;;
    *'|'*) printf '%s\n' "${1//|/$'\n'}" ;;
    esac
}

_rdma_stack() {
    # Split the line ourselves, since bash also splits words at "=" and ":".
    local line=${COMP_LINE:0:COMP_POINT} words current previous command='' root='' commands help word kind='' offers=''
    read -ra words <<<"${line//--root=/--root }"
    [[ $line != *[[:space:]] && $line != *--root= ]] || words+=('')
    current=${words[-1]} previous=${words[-2]}
    if [[ $current == --*=* ]]; then
        previous=${current%%=*} current=${current#*=}
    fi

    commands=$("$1" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
    local i
    for ((i = 1; i < ${#words[@]} - 1; i++)); do
        if [[ ${words[i]} == --root ]]; then
            root=${words[++i]}
        elif [[ ! $command && $'\n'$commands$'\n' == *$'\n'"${words[i]}"$'\n'* ]]; then
            command=${words[i]}
        fi
    done
    help=$("$1" ${command:+"$command"} --help 2>/dev/null)

    if [[ $previous == --* && $help =~ $'\n  '"$previous "([^ ]+) ]]; then
        kind=${BASH_REMATCH[1]}
    elif [[ $previous == --force && $line == *--force=$current ]]; then
        kind=OBSTACLE
    elif [[ $current == -* ]]; then
        offers=$(sed -n 's/^  \(--[a-z-]*\)[[ ].*/\1/p' <<<"$help")
    elif [[ $commands && ! $command ]]; then
        offers=$commands
    else
        kind=${help%%$'\n'*}
    fi
    [[ ! $kind ]] || offers=$(_rdma_stack_values "$kind")
    [[ ! $kind =~ DIR|FILE ]] || compopt -o filenames 2>/dev/null

    # Bash replaces only the part of the word after its last ":". Names are quoted: a device may have any name.
    COMPREPLY=()
    while IFS= read -r word; do
        [[ $word && $word == "$current"* ]] || continue
        [[ $current != *:* ]] || word=${word#"${current%:*}:"}
        [[ $kind != *SELECTOR* || $word != *[^[:alnum:]_,.:@-]* ]] || printf -v word %q "$word"
        COMPREPLY+=("$word")
    done <<<"$offers"
}

complete -F _rdma_stack rdma-stack rdma-stack-restart
