#pragma once

#include "base/root.h"

namespace rdma_stack {

// Whether NVIDIA's boot script runs at boot.
bool is_openibd_enabled(const Root& root);
// Those that its configuration switches off.
Strings read_modules_that_openibd_skips(const Root& root);

} // namespace rdma_stack
