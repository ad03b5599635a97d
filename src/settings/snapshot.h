#pragma once

#include "base/root.h"
#include "host/rdma/device_settings.h"

#include <map>

namespace rdma_stack {

// A device's RoCE settings as a restart's journal holds them, with keys such as "1/default_roce_tos" and "ens6/pfc".
using SettingsSnapshot = std::map<std::string, std::string>;

// All that can be read from here and that we could write. A device in another namespace shows rdma_cm's settings only
// to the host's /sys, and the rest only to its own: call these in both.
SettingsSnapshot read_snapshot(const Root& root, const std::string& device);
// Writes those that differ, and returns the errors. It passes over what cannot be read from here.
Strings restore_snapshot(const Root& root, const std::string& device, const SettingsSnapshot& saved);

SettingsSnapshot with_declared(SettingsSnapshot saved, const DeviceSettings& declared);

} // namespace rdma_stack
