#include "load/load.h"

#include "base/error.h"
#include "host/modules/deny_list.h"
#include "host/modules/modules.h"
#include "host/system/restart_files.h"

namespace rdma_stack {
namespace {

ModuleResult load_one(const Root& root, const WantedModule& module, bool only_plan) {
    try {
        switch (read_module_state(root, module.name)) {
        case ModuleState::loaded:
            return {module, LoadOutcome::already_loaded};
        case ModuleState::built_in:
            return {module, LoadOutcome::built_in};
        case ModuleState::deny_listed:
            return {module, LoadOutcome::deny_listed};
        case ModuleState::not_found:
            return {module, LoadOutcome::not_found, cat("no module ", module.name, " in ", modules_directory(root))};
        case ModuleState::available:
            break;
        }
        if (only_plan)
            return {module, LoadOutcome::planned};
        insert_module(module.name);
        return {module, LoadOutcome::inserted};
    } catch (const Error& error) {
        return {module, LoadOutcome::failed, error.what()};
    }
}

// Returns whether it loaded a module that may have brought new devices.
bool load_round(const Root& root, const Config& config, const Hardware& hardware, bool only_plan, LoadResult& result) {
    result.matched = result.matched || hardware.present();
    bool inserted = false;
    for (const WantedModule& module : plan_modules(config, hardware)) {
        const auto same = [&](const ModuleResult& done) { return done.module.name == module.name; };
        if (std::none_of(result.modules.begin(), result.modules.end(), same))
            inserted |= result.modules.emplace_back(load_one(root, module, only_plan)).outcome == LoadOutcome::inserted;
    }
    return inserted;
}

} // namespace

LoadResult load(const Root& root, const Config& config, const std::function<Hardware()>& read, bool dry_run) {
    const Lock::Holder restart = Lock::holder(root, restart_lock_path);
    if (restart == Lock::Holder::other_process)
        return {.matched = true, .skipped_for_restart = true};
    // A restart that was killed leaves this behind.
    if (restart == Lock::Holder::nobody && !dry_run)
        remove_deny_list(root);
    const bool only_plan = dry_run || !root.live();
    LoadResult result;
    while (load_round(root, config, read(), only_plan, result)) {
    }
    return result;
}

bool is_failure(const ModuleResult& result) {
    return result.outcome == LoadOutcome::failed ||
           (result.outcome == LoadOutcome::not_found && result.module.required);
}

std::string_view outcome_name(LoadOutcome outcome) {
    constexpr std::string_view names[] = {"loaded",      "planned",   "already-loaded", "built-in",
                                          "deny-listed", "not-found", "failed"};
    return names[static_cast<int>(outcome)];
}

} // namespace rdma_stack
