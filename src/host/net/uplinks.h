#pragma once

#include "host/net/netdevs.h"

namespace rdma_stack {

// The cable of a card in switchdev mode. Its device has no port for it: the ports are those of the representors.
struct Uplink {
    std::string device;
    std::string link;

    bool operator==(const Uplink&) const = default;
};

std::vector<Uplink> read_uplinks(const Root& root, Netdevs& netdevs, const Strings& devices);
// Active with a carrier, and else down.
PortState read_uplink_state(const Root& root, const Uplink& uplink);
std::optional<Rate> read_uplink_rate(const Root& root, const Uplink& uplink);
// With a multiport e-switch, that is not always the function of its device.
std::optional<std::string> read_uplink_function(const Root& root, const Uplink& uplink);

} // namespace rdma_stack
