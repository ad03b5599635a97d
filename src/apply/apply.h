#pragma once

#include "describe/describe.h"
#include "load/load.h"
#include "settings/settings.h"

namespace rdma_stack {

struct Stages {
    bool load = true;
    bool settings = true;
    bool describe = true;
};

struct ApplyRequest : DescribeRequest {
    Stages stages;
    // For a hook. Every other caller is an occasion of its own.
    Occasion hook_occasion = Occasion::other;
    UdevEvent event;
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

// The one pass, for the commands, the hooks, the watcher and the restart: guard, load, settings, describe, and then
// the site's hooks. It does not throw Error.
ApplyResult apply(const Root& root, ApplyRequest request);

} // namespace rdma_stack
