#pragma once

#include "apply/duties.h"
#include "describe/describe.h"
#include "load/load.h"
#include "settings/settings.h"

namespace rdma_stack {

struct ApplyRequest {
    Duties duties;
    // It runs wherever its own caller does, which may be a chroot or a sandbox.
    bool is_hook = false;
    UdevEvent event;
    // The devices are those of the event, else those that match a selector, else all. `only` narrows that.
    std::vector<Selector> selectors;
    std::optional<DeviceIds> only;
    // Already checked.
    std::optional<std::string> lease_name;
    // With the settings stage, it goes past the users of a device. Without, it replaces overrides.
    bool force = false;
    bool dry_run = false;
};

struct ApplyResult {
    // Where the pass found itself, such as "a chroot", if that made it do nothing.
    std::optional<std::string> foreign_place;
    LoadResult loaded;
    SettingsResult settings;
    DescribeResult described;
    std::vector<HookResult> hooks;
    Strings config_errors;
    // What ended a stage early. The later stages ran all the same.
    Strings errors;
    // The selectors matched a device or a bound driver.
    bool matched = true;
    // In a dry run, whether the real run would change anything.
    bool changed = false;
};

// A device's first description is written even if it is right already, so that the subnet manager hears of it. That is
// a change only to someone who asks for it, with `describe --force`.
bool is_change(const Description& description, const ApplyRequest& request);

// The one pass, for the commands, the hooks, the watcher and the restart: guard, load, settings, describe, and then
// the site's hooks. It does not throw Error.
ApplyResult apply(const Root& root, HostView view, ApplyRequest request);
inline ApplyResult apply(const Root& root, const ApplyRequest& request) {
    return apply(root, read_host_view(root), request);
}

} // namespace rdma_stack
