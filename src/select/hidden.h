#pragma once

#include "host/rdma/hidden_devices.h"
#include "select/selector.h"

namespace rdma_stack {

// Only the name, the PCI address and the driver of such a device can be seen. Other conditions are taken on trust, and
// only from a selector that names this very device.
bool stands_for(const Selector& selector, const HiddenDevice& device);

} // namespace rdma_stack
