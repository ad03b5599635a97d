#include "restart/assess/connections.h"

#include "host/system/processes.h"
#include "restart/access/routes.h"

#include <bit>
#include <net/if.h>
#include <set>

namespace rdma_stack {
namespace {

constexpr std::size_t table_limit = 256 << 20;

// /proc/net prints an address as 32-bit words in the machine's byte order. Only ipv6_route does not.
Address address_in_words(std::string_view digits) {
    std::string bytes;
    for (; digits.size() >= 8; digits.remove_prefix(8))
        bytes += bytes_of(parse_number<uint32_t>(digits.substr(0, 8), 16).value_or(0));
    return address_from_bytes(bytes);
}

// By "socket:[INODE]", where the kernel's own all have inode 0. Nothing where the tables cannot be read.
using Sockets = std::multimap<std::string, Connection>;
std::optional<Sockets> read_established(const Root& root) {
    const auto four = root.read("/proc/net/tcp", table_limit);
    if (!four)
        return std::nullopt;
    Sockets sockets;
    const std::string table = *four + root.read("/proc/net/tcp6", table_limit).value_or("");
    const auto port = [](std::string_view digits) { return parse_number<int>(digits, 16).value_or(0); };
    for (const std::string_view line : words(table, "\n"))
        if (const auto field = words(line, " :"); field.size() > 13 && field[5] == "01")
            sockets.emplace(cat("socket:[", field[13], ']'), Connection{address_in_words(field[3]), port(field[4]),
                                                                        address_in_words(field[1]), port(field[2])});
    return sockets;
}

std::optional<Connection> connection_in_environment(const Root& root, int pid) {
    const std::string environment = root.read(cat("/proc/", pid, "/environ")).value_or("");
    for (const std::string_view variable : split(environment, '\0'))
        if (const auto field = words(variable, "= "); field.size() == 5 && field[0] == "SSH_CONNECTION")
            if (const auto peer = parse_scoped_address(field[1]))
                return Connection{*peer, parse_number<int>(field[2]).value_or(0), parse_scoped_address(field[3]),
                                  parse_number<int>(field[4]).value_or(0)};
    return std::nullopt;
}

// "tmux" for "tmux: server" and "tmux: client" alike. Empty for other programs.
std::string multiplexer(const Process& process) {
    for (const char* name : {"tmux", "screen", "zellij"})
        if (lower(process.command).starts_with(name))
            return name;
    return "";
}

// A multiplexer's server is no child of the login that is attached to it now. Its clients are.
std::vector<Process> operators_of(const Root& root, int pid) {
    std::vector<Process> found;
    std::vector<int> seen;
    for (std::vector<int> next{pid}; !next.empty();) {
        const int current = next.back();
        next.pop_back();
        if (current <= 1 || contains(seen, current))
            continue;
        seen.push_back(current);
        const Process process = read_process(root, current);
        found.push_back(process);
        next.push_back(process.parent);
        if (multiplexer(process).empty())
            continue;
        for (const int other_pid : list_processes(root))
            if (const Process other = read_process(root, other_pid);
                other.uid == process.uid && multiplexer(other) == multiplexer(process))
                next.push_back(other_pid);
    }
    return found;
}

// For a copy of a host. These files lack policy routing and the further hops of a multipath route.
std::vector<LinkAddress> routes_from_files(const Root& root) {
    std::vector<LinkAddress> routes;
    const std::string four = root.read("/proc/net/route", table_limit).value_or("");
    for (const std::string_view line : words(four, "\n"))
        if (const auto field = words(line); field.size() > 7)
            if (const auto mask = parse_number<uint32_t>(field[7], 16))
                routes.push_back({cat(field[0]), {address_in_words(field[1]), 96 + std::popcount(*mask)}});
    const std::string six = root.read("/proc/net/ipv6_route", table_limit).value_or("");
    const auto half = [](std::string_view digits) { return parse_number<uint64_t>(digits, 16).value_or(0); };
    for (const std::string_view line : words(six, "\n"))
        if (const auto field = words(line); field.size() > 9 && field[0].size() == 32 && field[9] != "lo")
            routes.push_back({cat(field[9]),
                              {{half(field[0].substr(0, 16)), half(field[0].substr(16))},
                               parse_number<uint8_t>(field[1], 16).value_or(0)}});
    return routes;
}

void add_links(Strings& names, const std::vector<int>& indexes) {
    for (const int index : indexes)
        if (char name[IF_NAMESIZE]; if_indextoname(index, name) != nullptr && !contains(names, name))
            names.emplace_back(name);
}

Strings links_from_kernel(const std::vector<Connection>& connections) {
    Strings names;
    std::set<std::string> locals;
    for (const Connection& connection : connections) {
        add_links(names, route_lookup(connection.peer, connection.local));
        if (connection.local)
            locals.insert(address_bytes(*connection.local));
    }
    for (const NetEntry& entry : locals.empty() ? std::vector<NetEntry>() : read_net_entries())
        if (entry.kind == NetEntry::Kind::address && locals.contains(local_address(entry)))
            add_links(names, links_of(entry));
    return names;
}

Strings links_from_files(const Root& root, const std::vector<Connection>& connections) {
    Strings names;
    const std::vector<LinkAddress> routes = routes_from_files(root);
    for (const Connection& connection : connections) {
        const LinkAddress* best = nullptr;
        for (const LinkAddress& route : routes)
            if (route.subnet.holds(connection.peer) && (best == nullptr || route.subnet.length > best->subnet.length))
                best = &route;
        if (best != nullptr && !contains(names, best->link))
            names.push_back(best->link);
    }
    return names;
}

} // namespace

std::optional<Address> parse_scoped_address(std::string_view text) {
    return parse_address(text.substr(0, text.find('%')));
}

std::vector<Connection> read_ssh_connections(const Root& root, int pid) {
    const auto established = read_established(root);
    std::vector<Connection> connections;
    const auto add = [&](const Connection& connection) {
        if (!contains(connections, connection))
            connections.push_back(connection);
    };
    for (const Process& process : operators_of(root, pid)) {
        // A shell in tmux keeps the variable of a login that may have ended long ago.
        if (const auto named = connection_in_environment(root, process.pid);
            named && (!established || std::any_of(established->begin(), established->end(),
                                                  [&](const auto& socket) { return socket.second == *named; })))
            add(*named);
        if (established && (process.command.starts_with("sshd") || process.command == "dropbear"))
            for (const OpenFile& file : read_open_files(root, process.pid))
                if (const auto socket = established->find(file.target); socket != established->end())
                    add(socket->second);
    }
    return connections;
}

std::vector<Connection> read_tcp_connections(const Root& root) {
    std::vector<Connection> connections;
    std::set<std::string> seen;
    for (const auto& [inode, connection] : read_established(root).value_or(Sockets()))
        if (seen.insert(address_bytes(connection.peer) + address_bytes(connection.local.value_or(Address()))).second)
            connections.push_back({.peer = connection.peer, .local = connection.local});
    return connections;
}

Strings links_of(const Root& root, const std::vector<Connection>& connections) {
    return root.live() ? links_from_kernel(connections) : links_from_files(root, connections);
}

Strings addressed_links(const Root& root) {
    std::set<std::string> names;
    for (const std::vector<LinkAddress>& list : {read_link_addresses(root), routes_from_files(root)})
        for (const auto& [link, subnet] : list)
            // Every link has a route for IPv6 multicast.
            if (!subnet.address.is_link_local() && subnet.address.high >> 56 != 0xff)
                names.insert(link);
    return {names.begin(), names.end()};
}

Strings default_route_links(const Root& root) {
    Strings names;
    if (root.live()) {
        for (const NetEntry& entry : read_net_entries())
            if (entry.kind == NetEntry::Kind::route && is_default_route(Route::parse(entry.message)))
                add_links(names, links_of(entry));
    } else {
        for (const LinkAddress& route : routes_from_files(root))
            if (route.subnet.length == (route.subnet.address.is_ipv4() ? 96 : 0) && !contains(names, route.link))
                names.push_back(route.link);
    }
    return names;
}

} // namespace rdma_stack
