#pragma once

#include "host/net/netlink.h"
#include "restart/access/net_entries.h"

#include <linux/rtnetlink.h>

namespace rdma_stack {

using Route = Message<rtmsg>;

// These are the route's part of their namesakes in net_entries.h.
std::vector<int> links_of(const Route&);
Route with_new_indexes(Route, const IndexMap&);
std::string route_text(const Route&, const LinkNames&);
bool needs_restoring(const Route&);
// Without what the kernel reports but refuses to be told, such as "link down".
Route as_request(Route);

bool is_default_route(const Route&);
bool is_daemon_or_router(uint8_t protocol);
// A hop on a link that is down outlives that, but cannot be added.
bool has_dead_hop(Route);

// IPv4 routes with the same key stand in a row, and the kernel uses the first.
std::string row_key(const Route&);

// These ask the kernel, in the current network namespace. A refusal is an Error that begins with `what`.
void add_route(const Route&, bool first_in_row, const std::string& what);
void remove_route(const Route&, const std::string& what);
// If `wanted` is refused, `present` stays.
void exchange_route(const Route& present, bool present_is_first, const Route& wanted, bool wanted_is_first,
                    const std::string& what);
// The links that traffic from `source` takes to `peer`.
std::vector<int> route_lookup(const Address& peer, const std::optional<Address>& source);

} // namespace rdma_stack
