#pragma once

#include "base/root.h"

namespace rdma_stack {

// Seconds since boot, or a span of them.
using Seconds = std::int64_t;

// From /proc/uptime, so that a copy of a host has its own.
std::optional<Seconds> read_uptime(const Root& root);

// "90s", "5m", "1h" or "7d": in the largest unit that leaves no rest.
std::string format_span(Seconds span);
// The reverse, in either case. The number may be left out, as in "h".
std::optional<Seconds> parse_span(std::string_view text);

} // namespace rdma_stack
