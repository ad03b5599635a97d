#pragma once

#include "restart/restore/restore.h"

namespace rdma_stack {

// These only read. Each line names one thing that is not as it was.
Strings missing_state(Recovery& host);
Strings inactive_ports(Recovery& host);
Strings lost_storage(const Recovery& host);
// Such as "mlx5_core prof_sel: 2 -> 1".
Strings changed_parameters(const Recovery& host);

} // namespace rdma_stack
