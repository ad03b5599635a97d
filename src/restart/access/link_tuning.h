#pragma once

#include "restart/access/links.h"
#include "restart/access/net_entries.h"

namespace rdma_stack {

// What the kernel keeps for a link outside the link's own message. All of this works on the live host.

inline constexpr const char* learned_routes_key = "the number of routes from a daemon or a router";
inline constexpr const char* dhcp_client_key = "the DHCP client that renews its address";

// Fills in the sysctls, with keys such as "ipv4/conf/rp_filter", the driver settings, and the attachments, with keys
// for people, such as "qdisc fq 8001: at root". `entries` are all those of the links' namespaces.
void read_tuning(NetNamespaces& namespaces, const std::vector<Link*>& links, const std::vector<PlacedEntry>& entries);

// These work in the link's namespace. What the kernel refuses costs only itself, and is named by the comparison.
void write_sysctls(const Root& root, const std::string& link, const Parameters& sysctls);
// Bridge VLANs, and qdiscs.
void write_attachments(const Link& link, const Parameters& attachments);

} // namespace rdma_stack
