#pragma once

#include "base/clock.h"

#include <optional>
#include <string>

namespace rdma_stack {

inline constexpr Milliseconds long_patience = 60'000;

// All that a pass needs to know of who runs it.
struct Caller {
    // Otherwise it does only what is due, and a change by hand stays.
    bool does_everything = false;
    // How long it may wait for a driver. With none, it leaves the settings to the service.
    Milliseconds patience = 0;
    bool runs_hooks = false;

    bool operator==(const Caller&) const = default;
    // Others leave a slow setting or hook to go on by itself.
    bool waits_for_end() const { return patience >= long_patience; }
};

namespace caller {
inline constexpr Caller person{true, long_patience, true};
inline constexpr Caller restart{false, long_patience, true};
inline constexpr Caller service{false, 4000, true};
// A unit that is ordered after the device needs its name.
inline constexpr Caller udev{false, 4000, false};
// The watcher, and the hooks of DHCP clients and the like.
inline constexpr Caller bystander{false, 0, false};
} // namespace caller

// From udev's environment. All are empty outside an event.
struct UdevEvent {
    std::string action;
    std::string subsystem;
    // Below /sys.
    std::string path;
    // Before a rename.
    std::string old_path;
    // Of an interface, which may have another name by now.
    std::string link_index;
    // The kernel counts its events. Nothing for one that `udevadm trigger` replays.
    std::optional<std::uint64_t> number;
};

} // namespace rdma_stack
