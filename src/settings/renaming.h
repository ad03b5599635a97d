#pragma once

#include "settings/pass.h"

namespace rdma_stack {

// Whether the event's device has or had a name that is declared, and so may have been in another device's way.
bool frees_a_declared_name(const SettingsPass& pass);

// Gives its declared name to each device whose name is due, and by hand to all of `devices`. It looks at other devices
// only if that takes a rename. It calls into drivers. Throws Error.
StepOutcome set_names(const SettingsPass& pass, const std::vector<DeviceEntry>& devices, const DeviceIds& due);

} // namespace rdma_stack
