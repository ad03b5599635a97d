#pragma once

#include "base/text.h"

namespace rdma_stack {

// Ports, by their place in a list.
using PortIndexes = std::vector<std::size_t>;

// Gives each GPU one of its nearest ports, and shares the ports as evenly as that allows. `nearest` has those of each
// GPU, at least one and in order. `cards` names the card of each port. The same input always gives the same result.
PortIndexes assign_ports(const std::vector<PortIndexes>& nearest, const Strings& cards);

} // namespace rdma_stack
