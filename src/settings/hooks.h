#pragma once

#include "config/config.h"
#include "host/rdma/node_descriptions.h"

namespace rdma_stack {

inline constexpr const char* hooks_directory = "/etc/rdma/rdma-stack.hooks.d";

struct HookResult {
    // Empty for a hook that would be refused for any device.
    std::string device;
    std::string hook;
    // Such as "exited with 1". Empty if it succeeded.
    std::string failure;
    // Untrusted, and not kept.
    std::string output;
};

// The names of the site's hooks, in order.
Strings list_hooks(const Root& root);

// On the live host, runs those that have not yet run for the device. Throws Error.
std::vector<HookResult> run_hooks(const Root& root, const Config& config, const DeviceEntry& device, bool retry_failed);
// For a device that is new, or new again. Throws Error.
void make_hooks_due(const Root& root, const DeviceEntry& device);
bool are_hooks_due(const Root& root, const DeviceEntry& device);

// Those that failed for these devices, and those that are unsafe to run.
std::vector<HookResult> read_hook_failures(const Root& root, const std::vector<DeviceEntry>& devices);

} // namespace rdma_stack
