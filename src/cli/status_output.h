#pragma once

#include "inspect/inventory.h"

namespace rdma_stack {

// What a group lacks on this host.
struct AbsentPort {
    std::string name;
    // Else it is in another network namespace.
    bool is_missing = true;
    // "group compute, entry 3"
    std::string place;
};

// One row for each data port, and one for the rest of a device.
void print_status_table(const std::vector<DeviceStatus>& devices, const std::vector<AbsentPort>& absent);
// These need Detail::tables.
void print_status_details(const std::vector<DeviceStatus>& devices, const std::vector<AbsentPort>& absent,
                          const std::optional<std::string>& namespace_mode);
// With what identifies the host and its cards, which it reads.
void print_status_json(const Root& root, const std::vector<DeviceStatus>& devices,
                       const std::vector<GroupPorts>& groups, bool restart_pending);

} // namespace rdma_stack
