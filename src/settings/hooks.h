#pragma once

#include "settings/pass.h"

namespace rdma_stack {

inline constexpr const char* hooks_directory = "/etc/rdma/rdma-stack.hooks.d";

struct HookResult {
    // Empty for a hook that would be refused for any device.
    std::string device;
    std::string hook;
    // Such as "exited with 1". Empty if it succeeded.
    std::string failure;
    // The start of its stdout and stderr. Untrusted, and not kept.
    std::string output;
    // In a dry run.
    bool is_planned = false;
};

// The names of the site's hooks, in order.
Strings list_hooks(const Root& root);
// mlx5_0: the hook 10-irq exited with 1; it printed "..."
std::string hook_text(const HookResult& result);

// Runs a program with no arguments, no input and only this environment. If it runs longer than `limit` or prints more
// than a MiB, it is killed with all that it started. The result names no device or hook.
HookResult run_hook(const std::string& path, const Strings& environment, Milliseconds limit);

// On the live host, runs those that are due. By hand it also runs those that have failed, are new or were edited. For a
// device in use that is not new they are refused, which goes to `outcome`. Each device's run in a child of their own. A
// child that the caller does not wait for logs its results. Throws Error.
std::vector<HookResult> run_hooks(const SettingsPass& pass, const std::vector<DeviceEntry>& devices,
                                  StepOutcome& outcome);
// Release 0.2 did not note what it ran, so that counts as the hook as it is now.
void note_unknown_hook_versions(const Root& root, WorkRecord& record);

// Those that failed for these devices, and those that are unsafe to run.
std::vector<HookResult> read_hook_failures(const Root& root, const std::vector<DeviceEntry>& devices);
// Those that have yet to run for a device that is on record, or were edited since. `failure` says why, if they are not
// queued.
std::vector<HookResult> read_pending_hooks(const Root& root, const std::vector<DeviceEntry>& devices);

} // namespace rdma_stack
