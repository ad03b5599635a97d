#pragma once

#include "base/root.h"

namespace rdma_stack {

// The two ends of a TCP connection. Addresses are bytes, as from ip_bytes().
struct Connection {
    std::string peer;
    int peer_port = 0;
    std::string local;
    int local_port = 0;

    bool operator==(const Connection&) const = default;
};

// The SSH connections that a process is operated through, also from under sudo, tmux or screen.
std::vector<Connection> read_ssh_connections(const Root& root, int pid);

// The far ends of all established TCP connections, also of the kernel's own, each once.
Strings read_tcp_peers(const Root& root);

// The names of the links that traffic to a peer leaves by, and that have `local`, which may be empty.
Strings links_towards(const Root& root, const std::string& peer, const std::string& local);
// Of the main table, IPv4 and IPv6.
Strings default_route_links(const Root& root);

} // namespace rdma_stack
