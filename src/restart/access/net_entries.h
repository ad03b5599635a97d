#pragma once

#include "restart/access/net_namespaces.h"

#include <map>

namespace rdma_stack {

// An address, route, neighbour or next-hop object, as the kernel reported it. Sending the same message back loses no
// field, also of those that later kernels add.
struct NetEntry {
    enum class Kind { address, route, neighbour, next_hop };
    Kind kind = Kind::address;
    std::string message;
    // An IPv4 route that no other with its destination and metric stands before, as on two rails in one subnet.
    bool is_first_in_row = false;
};

struct PlacedEntry {
    NamespaceId netns = 0;
    NetEntry entry;
};

using LinkNames = std::map<int, std::string>;
using IndexMap = std::map<int, int>;

std::string ip_text(const std::string& bytes);
std::string link_text(int index, const LinkNames&);
int new_index(int index, const IndexMap&);

std::vector<int> links_of(const NetEntry&);
NetEntry with_new_indexes(NetEntry, const IndexMap&);

// As `ip` would show it, without a route's protocol and its tuning: the MTU, the initial window and the like.
std::string entry_text(const NetEntry&, const LinkNames&);

// How much two entries with the same text have in common. Each includes the one before.
enum class Likeness { text, tuning, protocol };
Likeness likeness(const NetEntry&, const NetEntry&);

// The same in all that the text does not show, but for timers and passing state.
bool same_details(const NetEntry&, const NetEntry&);

// An address's own IP address, or a route's preferred source, as bytes. Otherwise empty.
std::string local_address(const NetEntry&);

// The IPv6 address that the kernel makes when a link comes up. Before Linux 5.18 it cannot be told from others.
bool is_link_local_address(const NetEntry&);
// A route that the kernel makes for an address's subnet.
bool is_connected_route(const NetEntry&);
// A route from a routing daemon or a router advertisement.
bool is_learned_route(const NetEntry&);
// A next-hop object's own id, and those of the objects that a group or a route uses.
uint32_t next_hop_id(const NetEntry&);
std::vector<uint32_t> next_hop_ids_used(const NetEntry&);

// It came from DHCP or a router advertisement.
bool is_leased(const NetEntry&);
// An address with a lifetime that the kernel does not renew by itself, and how many seconds of that are left.
bool is_dhcp_address(const NetEntry&);
uint32_t seconds_left(const NetEntry&);
// A neighbour that is managed or noarp. On a link without ARP, the kernel makes the latter by itself.
bool is_pinned_neighbour(const NetEntry&);

// False for what the kernel or a routing daemon makes again by itself.
bool needs_restoring(const NetEntry&);

// These ask the kernel, in the current network namespace. Adding addresses in the order read keeps their order.
std::vector<NetEntry> read_net_entries();
void add_net_entry(const NetEntry&, const std::string& text);
// An address or a route.
void remove_net_entry(const NetEntry&, const std::string& text);

std::vector<PlacedEntry> read_entries(NetNamespaces& namespaces, const std::vector<NamespaceId>& ids);

} // namespace rdma_stack
