#pragma once

#include "config/config.h"
#include "host/rdma/node_descriptions.h"
#include "settings/difference.h"
#include "settings/rename_plan.h"

namespace rdma_stack {

// The devices of this namespace with their declared names, which are not looked up for those that are `stuck`. Names
// that two would get go to `errors`. Throws Error.
std::vector<NamedDevice> read_named_devices(const Root& root, const Config& config, Strings& errors,
                                            const DeviceIds& stuck = {});

// One for each step, which may have found another free name. Without `act`, it only says what it would do.
Differences rename_devices(const std::vector<Rename>& steps, bool act);

} // namespace rdma_stack
