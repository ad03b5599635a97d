#pragma once

#include "describe/describe.h"
#include "inspect/inventory.h"

namespace rdma_stack {

struct DescribedDevice : DeviceStatus {
    Description description;
};

// One row for each port, and one for a device with none.
void print_status_table(const std::vector<DescribedDevice>& devices);
// These need Detail::tables.
void print_status_details(const std::vector<DescribedDevice>& devices);
void print_status_json(const std::vector<DescribedDevice>& devices, bool restart_pending);

} // namespace rdma_stack
