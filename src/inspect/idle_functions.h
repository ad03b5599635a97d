#pragma once

#include "host/pci/pci.h"
#include "load/hardware.h"

namespace rdma_stack {

// A PCI function that could have an RDMA device and has none.
struct IdleFunction : PciFunction {
    // Its driver's RDMA half, if that is a module of its own.
    std::string rdma_module;
    // It has no driver, though the one for it is loaded.
    bool failed_probe = false;
};

// Without those that are meant for virtual machines and containers.
std::vector<IdleFunction> read_idle_functions(const Root& root, const std::vector<BoundDriver>& drivers);

} // namespace rdma_stack
