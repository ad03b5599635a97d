#include "host/net/uplinks.h"

namespace rdma_stack {

std::vector<Uplink> read_uplinks(const Root& root, Netdevs& netdevs, const Strings& devices) {
    std::vector<Uplink> uplinks;
    for (const std::string& device : devices) {
        // A card with RoCE switched off looks the same but for its single port, and serves no job at all.
        if (!root.exists(port_path(device, 2, "")) || read_protocol(root, device, 1) != Protocol::roce)
            continue;
        for (const std::string& link : netdevs.device_links(device))
            if (is_uplink(root, link))
                uplinks.push_back({device, link});
    }
    return uplinks;
}

PortState read_uplink_state(const Root& root, const Uplink& uplink) {
    return read_carrier(root, uplink.link).value_or(false) ? PortState::active : PortState::down;
}

std::optional<Rate> read_uplink_rate(const Root& root, const Uplink& uplink) {
    const double gbps = read_link_gbps(root, uplink.link);
    return gbps > 0 ? std::optional(Rate{gbps}) : std::nullopt;
}

std::optional<std::string> read_uplink_function(const Root& root, const Uplink& uplink) {
    return parse_pci_address(root.link_name(netdev_path(uplink.link, "device")).value_or(""));
}

} // namespace rdma_stack
