#pragma once

#include "restart/restore/restore.h"
#include "restart/verify/shortfall.h"

namespace rdma_stack {

// It only reads.
Shortfall compare_host(Recovery& host);
Strings inactive_ports(const Job& job, const std::vector<Adapter>& adapters);

} // namespace rdma_stack
