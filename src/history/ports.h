#pragma once

#include "history/history.h"
#include "host/rdma/node_descriptions.h"

// How a port of this host is found in the history, and what a limit on it counts.
namespace rdma_stack {

// All but the counters and the texts.
PortSample identify_port(const Root& root, const DeviceEntry& device, int number, Role role);

// Whether the limit is on the carrier of the port's interface, as a window on link_downed is on Ethernet.
bool limits_carrier(const Root& root, const PortId& port, const CounterLimit& limit);
// One counter, or one for each link in a bond. Empty if the port has none.
Counters read_limited_counters(const Root& root, Netdevs& netdevs, const PortId& port, const CounterLimit& limit);
} // namespace rdma_stack
