#pragma once

#include "base/clock.h"
#include "host/rdma/node_descriptions.h"

namespace rdma_stack {

// For a caller that nobody waits for, or that a person does. A slow driver answers it in time.
inline constexpr Milliseconds long_query_patience = 5000;

// Those whose driver does not answer a query of a port in that time. A child asks them, so that a question about all
// the others can then be answered. When a stuck one answers after all, the settings service looks again. Throws Error.
DeviceIds find_stuck_devices(const Root& root, const std::vector<DeviceEntry>& devices, Milliseconds patience);

} // namespace rdma_stack
