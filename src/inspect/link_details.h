#pragma once

#include "inspect/inventory.h"

// What status and a draft of the configuration say about a port's link.
namespace rdma_stack {

std::optional<int> read_interface_mtu(const Root& root, const PortStatus& port);

// Gives each data port its counters with their rise in the last hour, and its Ethernet MTU.
void add_link_details(const Root& root, Netdevs& netdevs, std::vector<DeviceStatus>& devices);
// Those that have a value. It asks the driver. Empty for a device with no RoCE port.
std::vector<FoundSetting> read_found_settings(const Root& root, const DeviceStatus& device);

} // namespace rdma_stack
