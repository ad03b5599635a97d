#include "audit/local_port.h"

#include "base/error.h"
#include "host/rdma/devices.h"
#include "host/rdma/roles.h"

namespace rdma_stack::audit {

std::optional<PortId> choose_local_port(const Root& root, std::span<const Selector> via) {
    std::vector<PortId> matches;
    for (const SelectedDevice& device : select_ports(root, via))
        for (const int number : device.ports)
            matches.push_back({device.name, number});
    if (matches.empty() && !via.empty())
        throw Error(no_match_message(root, via));
    if (matches.empty())
        return std::nullopt;
    // NVLink's management functions are on another subnet, and the programs find a data port's SMI device themselves.
    Roles roles(root);
    const auto is_management = [&](const PortId& port) { return roles.of(port) == Role::management; };
    if (!std::ranges::all_of(matches, is_management))
        std::erase_if(matches, is_management);

    std::optional<PortId> waiting_for_manager;
    Strings unusable;
    for (const PortId& port : matches) {
        const Protocol protocol = read_protocol(root, port.device, port.number);
        const PortState state = read_port_state(root, port);
        if (protocol != Protocol::infiniband && protocol != Protocol::unknown)
            unusable.push_back(cat(port_name(port), " is ", protocol_name(protocol)));
        else if (state == PortState::down)
            unusable.push_back(cat(port_name(port), " is down"));
        else if (is_active(state))
            return port;
        else if (!waiting_for_manager)
            waiting_for_manager = port;
    }
    if (!waiting_for_manager)
        throw Error(cat("no InfiniBand port is up (", join(unusable, ", "),
                        "); use a port that is, or give a saved dump as FILE"));
    return waiting_for_manager;
}

} // namespace rdma_stack::audit
