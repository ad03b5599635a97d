#include "inspect/link_details.h"

#include "inspect/port_counters.h"
#include "settings/roce.h"

namespace rdma_stack {

std::optional<int> read_interface_mtu(const Root& root, const PortStatus& port) {
    return port.netdev ? read_link_mtu(root, *port.netdev) : std::nullopt;
}

void add_link_details(const Root& root, Netdevs& netdevs, std::vector<DeviceStatus>& devices) {
    const Trends trends(root);
    for (DeviceStatus& device : devices) {
        for (PortStatus& port : device.ports) {
            if (port.role != Role::data)
                continue;
            port.counters = trends.of(port, read_all_counters(root, netdevs, port), one_hour);
            if (port.is_ethernet())
                port.ethernet_mtu = read_interface_mtu(root, port);
        }
    }
}

std::vector<FoundSetting> read_found_settings(const Root& root, const DeviceStatus& device) {
    std::vector<FoundSetting> found;
    if (device.links.empty() && std::ranges::count(device.ports, Protocol::roce, &PortStatus::protocol) == 0)
        return found;
    for (const RoceSetting& setting : read_roce_settings(root, device.name, roce_keys))
        if (setting.value)
            found.push_back({cat(key_name(setting.key)), value_text(setting.key, *setting.value),
                             is_of_link(setting.key) ? setting.place : "port " + setting.place});
    return found;
}

} // namespace rdma_stack
