#pragma once

#include "settings/hooks.h"
#include "settings/pass.h"

namespace rdma_stack {

struct SettingsResult : StepOutcome {
    bool skipped_for_restart = false;
    // Devices may have been made or renamed, and time has passed.
    bool has_worked = false;
    // Their declared names are left to the service.
    DeviceIds awaiting_name;
};

// Records what is due for `covered`. If the caller has the patience, a child then sets the names, makes the soft
// devices and sets the RoCE settings. Under --root it writes only files, and plans the rest. Throws Error.
SettingsResult apply_settings(const SettingsPass& pass, const std::vector<DeviceEntry>& covered);

// What `apply` would find to do for these devices, and for the soft ones if `with_soft`. It changes nothing.
Differences read_differences(const Root& root, const Config& config, const Strings& devices, bool with_soft,
                             Strings& config_errors);

} // namespace rdma_stack
