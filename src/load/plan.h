#pragma once

#include "config/config.h"
#include "load/hardware.h"

namespace rdma_stack {

struct WantedModule {
    std::string name;
    // Such as "infiniband ports" or "mlx4_core".
    std::string needed_for;
    // False for a driver's RDMA half: many kernels leave it out, and many of those cards cannot do RDMA.
    bool required = true;
};

// In the order to load them, each once.
std::vector<WantedModule> plan_modules(const Config& config, const Hardware& hardware);

} // namespace rdma_stack
