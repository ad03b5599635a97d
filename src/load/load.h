#pragma once

#include "config/config.h"
#include "load/plan.h"

#include <functional>

namespace rdma_stack {

enum class LoadOutcome { inserted, planned, already_loaded, built_in, deny_listed, not_found, failed };

struct ModuleResult {
    WantedModule module;
    LoadOutcome outcome = LoadOutcome::failed;
    std::string error;
};

struct LoadResult {
    std::vector<ModuleResult> modules;
    // Whether the selectors matched a device or a bound driver.
    bool matched = false;
    // Another process is restarting the stack, and will load what is missing when it ends.
    bool skipped_for_restart = false;
};

// Loads what the hardware calls for, and has it read again after each module that may have brought devices. A dry run,
// or one under --root, only plans. Throws Error.
LoadResult load(const Root& root, const Config& config, const std::function<Hardware()>& read, bool dry_run);

bool is_failure(const ModuleResult& result);
// The name in JSON.
std::string_view outcome_name(LoadOutcome outcome);

} // namespace rdma_stack
