#pragma once

#include "audit/fabric.h"
#include "base/clock.h"
#include "select/selector.h"

namespace rdma_stack::audit {

// Asks the subnet manager and walks the fabric, through the first usable port that a selector matches, or of all.
// Warns about what it had to do without. Throws Error, which says what is missing, if it can do neither.
Fabric ask_fabric(const Root& root, std::span<const Selector> via, Milliseconds timeout);

} // namespace rdma_stack::audit
