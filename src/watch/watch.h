#pragma once

#include "base/root.h"

namespace rdma_stack {

// Keeps the descriptions right until SIGTERM or SIGINT. Loads modules at the start and on SIGHUP. Throws Error.
void watch(const Root& root);

} // namespace rdma_stack
