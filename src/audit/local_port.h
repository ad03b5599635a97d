#pragma once

#include "host/rdma/ports.h"
#include "select/selector.h"

namespace rdma_stack::audit {

// The first active InfiniBand port that matches, else the first whose link is up. Throws Error if there is none.
// Nothing when sysfs shows no adapter at all: the programs may still find a simulated one.
std::optional<PortId> choose_local_port(const Root& root, std::span<const Selector> via);

} // namespace rdma_stack::audit
