#pragma once

#include "restart/access/bus_devices.h"

namespace rdma_stack {

// Of the live host. What devlink or a driver does not offer is left out.

// Adds devlink's settings to the facts of those that are PCI functions.
void add_devlink_facts(std::vector<BusDevice>& devices);
bool devlink_says_switchdev(const BusDevice& function);

} // namespace rdma_stack
