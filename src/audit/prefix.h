#pragma once

#include <string_view>

namespace rdma_stack::audit {

struct PrefixedLine {
    std::string_view label; // who printed it; empty if the line does not say
    std::string_view text;
};

// Takes off what clush, pdsh, ts, syslog and the like put before a line: a time stamp, a label, or both.
PrefixedLine split_prefix(std::string_view line);

} // namespace rdma_stack::audit
