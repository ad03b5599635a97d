#pragma once

#include "inspect/inventory.h"

namespace rdma_stack {

// One row for each data port, and one for the rest of a device.
void print_status_table(const std::vector<DeviceStatus>& devices);
// These need Detail::tables.
void print_status_details(const std::vector<DeviceStatus>& devices);
void print_status_json(const std::vector<DeviceStatus>& devices, const std::vector<GroupPorts>& groups,
                       bool restart_pending);

} // namespace rdma_stack
