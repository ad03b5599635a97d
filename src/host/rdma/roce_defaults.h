#pragma once

#include "host/modules/loaded_modules.h"

namespace rdma_stack {

// The type of service and the RoCE version that the connection manager uses on a device's ports. A lossless fabric
// depends on them, and the kernel forgets them with the device. Both need root and the host's own /sys,
// and reach the devices of every namespace.

// Those that the kernel may not choose by itself, with keys such as "1/default_roce_tos". Empty without rdma_cm.
Parameters read_roce_defaults(const std::string& device);
// Throws Error.
void write_roce_defaults(const std::string& device, const Parameters& defaults);

} // namespace rdma_stack
