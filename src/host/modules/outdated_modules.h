#pragma once

#include "host/modules/scopes.h"

namespace rdma_stack {

// The modules of the RDMA stack whose file, or whose options in modprobe.d, have changed since they were loaded.
struct OutdatedModules {
    Strings names;
    // What has changed, for people.
    Strings reasons;
    // The narrowest one that would reload them all.
    Scope scope = Scope::driver;
    // Those whose file cannot be compared with what is loaded, and what could not be read.
    Strings unchecked;
    Strings errors;
};

OutdatedModules read_outdated_modules(const Root& root);

} // namespace rdma_stack
