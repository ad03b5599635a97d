#pragma once

#include "config/config.h"

namespace rdma_stack {

// Reads these files alone, in this order, and finds the errors that any kind of machine would have with them.
Config check_named_files(const Strings& paths);

} // namespace rdma_stack
