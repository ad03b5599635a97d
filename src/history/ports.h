#pragma once

#include "history/history.h"

// How a port of this host is found in the history, and what a limit on it counts.
namespace rdma_stack {

struct CountedPort {
    // The number is zero for a switchdev card's uplink.
    PortId id;
    Role role = Role::data;
    bool is_ethernet = false;
    std::optional<std::string> netdev;
};

// All but the counters and the texts.
PortSample identify_port(const Root& root, const CountedPort& port, std::uint64_t device_id);

// The error counters, and on Ethernet those of the carrier.
Counters read_all_counters(const Root& root, Netdevs& netdevs, const CountedPort& port);
// Whether the limit is on the carrier of the port's interface, as a window on link_downed is on Ethernet.
bool limits_carrier(const CountedPort& port, const CounterLimit& limit);
// One counter, or one for each link in a bond. Empty if the port has none.
Counters read_limited_counters(const Root& root, Netdevs& netdevs, const CountedPort& port, const CounterLimit& limit);

} // namespace rdma_stack
