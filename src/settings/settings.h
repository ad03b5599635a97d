#pragma once

#include "config/config.h"
#include "settings/difference.h"
#include "settings/hooks.h"

namespace rdma_stack {

// Spares our udev rule a program for each interface, and lets it leave devices to the watcher.
inline constexpr const char* nothing_declared_path = "/run/rdma-stack/nothing-declared";

// Why the settings are looked at. A change by hand stays until `by_hand`, or until its device or interface is new.
enum class Occasion {
    // Such as a lease. Nothing is done.
    other,
    // Everything is made as declared.
    by_hand,
    // What is new gets its settings, and what is slow is left to the background.
    udev_event,
    restart,
    // That pass, outside udev's event and the watcher's sandbox.
    background,
    // What is new is only left to the background.
    watcher,
};

// From udev's environment. All may be empty.
struct UdevEvent {
    std::string action;
    std::string subsystem;
    // Below /sys.
    std::string path;
    // The kernel counts its events. Nothing for one that `udevadm trigger` replays.
    std::optional<std::uint64_t> number;
};

struct SettingsRequest {
    Occasion occasion = Occasion::other;
    UdevEvent event;
    bool dry_run = false;
};

struct SettingsResult {
    Differences differences;
    // Names that two devices would get.
    Strings config_errors;
    bool skipped_for_restart = false;
    // The pass in the background has work to do.
    bool unfinished = false;
};

// Makes the soft devices, sets the names, then the RoCE settings of `covered`. Under --root it writes only files, and
// plans the rest. Throws Error.
SettingsResult apply_settings(const Root& root, const Config& config, const std::vector<DeviceEntry>& covered,
                              const SettingsRequest& request);

// What `apply` would find to do for these devices, and for the soft ones if `with_soft`. It changes nothing.
Differences read_differences(const Root& root, const Config& config, const Strings& devices, bool with_soft,
                             Strings& config_errors);

} // namespace rdma_stack
