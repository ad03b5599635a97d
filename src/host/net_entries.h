#pragma once

#include <map>
#include <string>
#include <vector>

namespace rdma_stack {

// An address, route or neighbour, as the kernel reported it. Sending the same message back loses no field, also of
// those that later kernels add.
struct NetEntry {
    enum class Kind { address, route, neighbour };
    Kind kind = Kind::address;
    std::string message;
};

using LinkNames = std::map<int, std::string>;
using IndexMap = std::map<int, int>;

std::vector<int> links_of(const NetEntry&);
NetEntry with_new_indexes(const NetEntry&, const IndexMap&);

// As `ip` would show it. Two entries with the same text are the same entry.
std::string entry_text(const NetEntry&, const LinkNames&);

// An address's own IP address, or a route's preferred source. Otherwise empty.
std::string local_address(const NetEntry&);

bool is_default_route(const NetEntry&);

// It came from DHCP or a router advertisement.
bool is_leased(const NetEntry&);

// False for what the kernel or a routing daemon makes again by itself.
bool needs_restoring(const NetEntry&);

// These three ask the kernel, in the current network namespace.
std::vector<NetEntry> read_net_entries();
void add_net_entry(const NetEntry&, const std::string& text);
std::vector<int> route_lookup(const std::string& peer, const std::string& source);

// The bytes of an IPv4 or IPv6 address, and back. An IPv4-mapped address counts as IPv4. Empty for anything else.
std::string ip_bytes(const std::string& text);
std::string ip_text(const std::string& bytes);

} // namespace rdma_stack
