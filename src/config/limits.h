#pragma once

#include "config/config.h"

// A group's "limits".
namespace rdma_stack {

inline constexpr Seconds longest_window = 7 * 24 * 3600;

// Throws InputError with the cause.
std::vector<CounterLimit> parse_counter_limits(const std::string& value);
// As parse_counter_limits() reads it: link_downed:3/1h
std::string limit_text(const CounterLimit& limit);
// On Ethernet, such a limit is on the interface's carrier, whose counter does not stop.
inline bool may_limit_carrier(const CounterLimit& limit) {
    return limit.window && limit.counter == "link_downed";
}
// Why the counter can never exceed it. Nothing if it can.
std::optional<std::string> why_unreachable(const CounterLimit& limit);

// Empty if it declares none.
std::span<const CounterLimit> limits_of(const Group& group);
// In one of this machine's groups.
bool declares_window(const Config& config);

} // namespace rdma_stack
