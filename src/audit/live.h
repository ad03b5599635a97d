#pragma once

#include "audit/rules.h"
#include "base/clock.h"
#include "select/selector.h"

namespace rdma_stack::audit {

struct LiveView {
    Fabric fabric;
    CurrentDescriptions current;
    bool from_manager = false; // else the adapters' own answers, which cannot show that the manager is behind
};

// Asks the subnet manager and walks the fabric, through the first usable port that a selector matches, or of all.
// Warns about what it had to do without. Throws Error, which says what is missing, if it can do neither.
LiveView ask_fabric(const Root& root, std::span<const Selector> via, Milliseconds timeout);

} // namespace rdma_stack::audit
