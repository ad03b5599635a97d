#pragma once

#include "host/net/addresses.h"

namespace rdma_stack {

// The two ends of a TCP connection.
struct Connection {
    Address peer;
    int peer_port = 0;
    std::optional<Address> local;
    int local_port = 0;

    bool operator==(const Connection&) const = default;
};

// Also takes fe80::1%ib0.
std::optional<Address> parse_scoped_address(std::string_view text);

// The SSH connections that a process is operated through, also from under sudo, tmux or screen.
std::vector<Connection> read_ssh_connections(const Root& root, int pid);

// All that are established, also the kernel's own. Each pair of addresses is there once, without ports.
std::vector<Connection> read_tcp_connections(const Root& root);

// The names of the links that they leave by, and that have their local addresses.
Strings links_of(const Root& root, const std::vector<Connection>& connections);
// Those that have a route, or an address that is not link-local.
Strings addressed_links(const Root& root);
// Of the main table, IPv4 and IPv6.
Strings default_route_links(const Root& root);

} // namespace rdma_stack
