#pragma once

#include "base/clock.h"
#include "inspect/inventory.h"

namespace rdma_stack {

struct WaitRequest {
    // Each must be satisfied. With none, all groups must be, or else the fabric must be up.
    std::vector<Selector> selectors;
    // Every match, not just one.
    bool all = false;
    // An IP address as well.
    bool address = false;

    bool needs_groups() const { return selectors.empty() || names_a_group(selectors); }
};

struct Readiness {
    std::vector<PortId> ready_ports;
    // What is missing, and the likely cause. Empty when the request is satisfied.
    Strings obstacles;
};

// Looks at least once, and returns what it saw last.
Readiness wait_for_ports(const Root& root, const Config& config, const WaitRequest& request, Milliseconds timeout);

} // namespace rdma_stack
