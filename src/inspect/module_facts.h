#pragma once

#include "host/modules/modules.h"
#include "load/plan.h"

namespace rdma_stack {

struct ModuleFacts : WantedModule {
    // Listed in [modules] extra.
    bool configured = false;
    std::optional<ModuleState> state;
    std::optional<std::string> built_for;
};

// Whether openibd owns the modules, so that `load` would not load them.
bool openibd_loads(const Config& config, const Hardware& hardware);
// The modules that this host needs, whoever loads them.
std::vector<ModuleFacts> read_module_facts(const Root& root, const Config& config, const Hardware& hardware);

} // namespace rdma_stack
