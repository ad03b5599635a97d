#pragma once

#include "base/clock.h"
#include "inspect/readiness.h"

#include <functional>

namespace rdma_stack {

// Looks until the host is ready, and returns what it saw last. It reads the configuration again when that changes. A
// mistake in a group ends the wait, unless there is no timeout. `on_change` hears of each new set of obstacles.
Readiness wait_for_ports(const Root& root, const WaitRequest& request, std::optional<Milliseconds> timeout,
                         const std::function<void(const Readiness&)>& on_change);

} // namespace rdma_stack
