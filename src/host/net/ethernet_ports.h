#pragma once

#include "host/net/netdevs.h"

// What the interfaces of a RoCE or iWARP port know better than its own files. Other ports get what their files say.

namespace rdma_stack {

// The speed of the port's interface, or of its bond. For most drivers Linux 6.1 calls all above 40 Gb/s 100, and an
// mlx5 bond shows the rate of its first member.
std::optional<Rate> read_true_rate(const Root& root, Netdevs& netdevs, const PortId& port);
// The port's interface, or one of its members in a bond, if all of those are down.
std::optional<std::string> read_dead_link(const Root& root, Netdevs& netdevs, const PortId& port);
// Does not ask the driver while the port's interfaces are down. Linux 6.1 logs a warning for each such question.
PortState peek_port_state(const Root& root, Netdevs& netdevs, const PortId& port);
// Nothing for a port with no link, whose rate is only a default.
std::optional<Rate> peek_rate(const Root& root, Netdevs& netdevs, const PortId& port);
// The bond that the port is a standby of. The kernel gives the GIDs of a bond's addresses only to the active port.
std::optional<std::string> read_standby_bond(const Root& root, Netdevs& netdevs, const PortId& port);

} // namespace rdma_stack
