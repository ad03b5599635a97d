#pragma once

#include "settings/caller.h"

#include <string_view>

namespace rdma_stack {

struct Stages {
    bool load = true;
    bool settings = true;
    bool describe = true;

    bool operator==(const Stages&) const = default;
};

struct Duties {
    Caller caller = caller::person;
    Stages stages;

    bool operator==(const Duties&) const = default;
};

// Who does what, by the NAME of `apply --hook NAME`. The udev rule has decided already that the event is not the
// watcher's.
Duties duties_of_hook(std::string_view hook, const UdevEvent& event);

// While this file exists, the udev rule leaves interfaces, virtual functions, sub-functions and soft devices to the
// watcher. systemd removes its directory however the watcher ends.
inline constexpr const char* watcher_ready_path = "/run/rdma-stack/watched/ready";

} // namespace rdma_stack
