#pragma once

#include "base/root.h"

namespace rdma_stack {

// Keeps the descriptions right until SIGTERM or SIGINT. Loads modules at the start, on SIGHUP, and for the devices
// that udev leaves to it. Throws Error.
void watch(const Root& root);

} // namespace rdma_stack
