#pragma once

#include "base/root.h"

namespace rdma_stack {

// From where we look. A container may be shown only some of the devices, interfaces and processes.
enum class Vantage { host, container, copy };

// A pod in the host's network namespace that has changed its root to the host's sees all that the host sees.
Vantage read_vantage(const Root& root);

} // namespace rdma_stack
