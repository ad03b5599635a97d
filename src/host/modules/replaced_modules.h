#pragma once

#include "base/root.h"

namespace rdma_stack {

// The modules of the RDMA stack whose files were replaced after they were loaded, as by an upgrade.
struct ReplacedModules {
    Strings names;
    // The narrowest scope of a restart that would load them all: "driver", "stack" or "hardware".
    std::string scope;
};

// What cannot be read counts as not replaced.
ReplacedModules read_replaced_modules(const Root& root);

} // namespace rdma_stack
