#pragma once

#include "restart/restore/restore.h"
#include "restart/verify/shortfall.h"

namespace rdma_stack {

// These only read.
Shortfall compare_host(Recovery& host);
Strings inactive_ports(Recovery& host);

} // namespace rdma_stack
