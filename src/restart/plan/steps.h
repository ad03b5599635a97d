#pragma once

#include "restart/capture/job.h"

namespace rdma_stack {

enum class Action {
    stop_unit,
    confirm_idle,
    deny_modules,
    remove_software_device,
    unbind,
    unload,
    allow_modules,
    load,
    load_as_before,
    bind,
    create_functions,
    restore_adapters,
    restore_links,
    restore_software_devices,
    restore_settings,
    start_unit,
    await_managers,
    apply,
    await_ports,
    verify,
    run_hooks,
};

// Doing a step that is already done changes nothing. So to resume is to begin a phase again.
struct Step {
    Action action;
    // A unit, a module, a device or a bus device's path.
    std::string target;
};

// The name in JSON.
std::string_view action_name(Action action);
std::string step_text(const Step& step);
// What the steps of its stage do together. Empty for one that belongs to the stage around it.
std::string_view stage_text(Action action);

std::vector<Step> teardown_steps(const Job& job);
// With `as_before`, modules get the journalled parameters instead of the options in modprobe.d.
std::vector<Step> restore_steps(const Job& job, bool as_before);

} // namespace rdma_stack
