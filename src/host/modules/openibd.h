#pragma once

#include "base/root.h"

namespace rdma_stack {

// Whether NVIDIA's boot script runs at boot.
bool is_openibd_enabled(const Root& root);
// The keys that its configuration sets to "no", such as "IPOIB_LOAD".
Strings read_openibd_switches_off(const Root& root);

} // namespace rdma_stack
