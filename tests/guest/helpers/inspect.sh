# shellcheck shell=bash
# What status and check say, in forms that are easy to compare.

as_nobody() { setpriv --reuid nobody --regid nogroup --clear-groups "$@"; }

# libibverbs has no provider for the test adapter, which is an error for a declared port. A node without the library,
# as for Lustre alone, is not blamed.
hide_libibverbs() {
    defer show_libibverbs
    mkdir /var/tmp/libibverbs
    mv /usr/lib/x86_64-linux-gnu/libibverbs.so.1* /var/tmp/libibverbs
}

show_libibverbs() {
    [[ -d /var/tmp/libibverbs ]] || return 0
    mv /var/tmp/libibverbs/* /usr/lib/x86_64-linux-gnu
    rmdir /var/tmp/libibverbs
}

# look_at_findings [SELECTOR...]: leaves check's lines, info too, in $findings.
look_at_findings() {
    findings=$(rdma-stack check --verbose "$@" || (($? == 1)))
    echo "$findings"
}

# found SEVERITY ID [REGEX]: a condition, about the last look.
found() { grep -qE "^$1: .*${3-}.* \[$2\]$" <<<"$findings"; }

found_any() { found '[a-z]+' "$1"; }

# The rest print lines of DEVICE[:PORT] FIELD VALUE, in lower case, with the field names of status --json.

fields_from_status() {
    as_nobody rdma-stack status --json | jq -r '
        def fields($of): to_entries[] | select(.value | type != "array") | "\($of) \(.key) \(.value)";
        .devices[] | .name as $device | fields($device),
            (.ports[] | "\($device):\(.number)" as $port | fields($port), (.gids[] | "\($port) gid_\(.index) \(.type)"))
        | ascii_downcase'
}

fields_from_ibv_devinfo() {
    ibv_devinfo -v | awk '
        { $0 = tolower($0); sub(/:$/, "", $1) }
        $1 == "hca_id" { of = device = $2 }
        $1 == "port" { of = device ":" $2 }
        $1 ~ /_guid$/ && NF == 2 { guid = $2; gsub(/:/, "", guid); sub(/sys_/, "system_", $1); print of, $1, "0x" guid }
        $1 == "state" { print of, $1, substr($2, 6) }
        $1 == "phys_state" { print of, "physical_state", $2 }
        $1 == "port_lid" { print of, "lid", $2 }
        $1 == "active_width" { print of, "width", $2 + 0 }
        $1 ~ /^(max_mtu|active_mtu|sm_lid|link_layer)$/ { print of, $1, $2 }
        $1 == "gid[" { print of, "gid_" ($2 + 0), $4 "-" $5 }'
}

fields_from_ibstat() {
    ibstat | tr -d "\t'" | sed 's/.*/\L&/; s/^base //; s/^rate/rate_gbps/; s/linkup/link_up/; s/initializing/init/' |
        awk -F ': ' '
            /^ca [^ :]*$/ { of = device = substr($0, 4) }
            /^port [0-9]+:$/ { of = device ":" (substr($0, 6) + 0) }
            $1 ~ /(guid|state|lid|gbps|layer)$/ { field = $1; gsub(/ /, "_", field); print of, field, $2 }'
}

fields_from_rdma_link() {
    rdma link | tr '[:upper:]/' '[:lower:]:' |
        awk '{ for (i = 3; i < NF; i += 2) if ($i ~ /(lid|state|netdev)$/) print $2, $i, $(i + 1) }'
}
