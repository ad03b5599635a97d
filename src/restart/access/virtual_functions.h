#pragma once

#include "restart/access/links.h"

#include <set>

namespace rdma_stack {

// What `ip link set PORT vf N` sets. All of this works in the network namespace that the process is in.

inline constexpr std::string_view function_key_prefix = "virtual function ";

// Adds to its driver settings, with keys such as "virtual function 0 vlan". Throws Error.
void add_function_settings(const Root& root, Link& port);
// Writes those among `wanted` that differ, and adds what is refused to `errors`. Returns the numbers of the functions
// that got another address, which a driver reads only when it is bound.
std::set<int> write_function_settings(const Root& root, const Link& port, const Parameters& wanted, Strings& errors);

} // namespace rdma_stack
