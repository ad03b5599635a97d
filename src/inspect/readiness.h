#pragma once

#include "inspect/inventory.h"

namespace rdma_stack {

struct WaitRequest {
    // Each must be satisfied. With none, all groups must be, or else the fabric must be up.
    std::vector<Selector> selectors;
    // Every match, not just one.
    bool all = false;
    // An IP address as well.
    bool address = false;
};

struct Readiness {
    std::vector<PortId> ready_ports;
    // What is missing, and the likely cause. Empty when the request is satisfied.
    Strings obstacles;
    // For each selector or entry that can never match, what was probably meant.
    Strings typos;
    // The obstacles are mistakes in the configuration.
    bool is_mistaken = false;
};

// One look. The request's groups must be bound.
Readiness read_readiness(const Root& root, const Config& config, const WaitRequest& request);

} // namespace rdma_stack
