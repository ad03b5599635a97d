#pragma once

#include "base/handle.h"

#include <libudev.h>
#include <string>
#include <unordered_set>

namespace rdma_stack {

struct UdevNews {
    // The RDMA devices of which udev has handled an event.
    std::unordered_set<std::string> devices;
    // Our rule has left a virtual function's driver to the watcher.
    bool has_left_function = false;
    bool has_overflowed = false;
};

class UdevEvents {
public:
    // Throws Error.
    UdevEvents();

    int fd() const { return udev_monitor_get_fd(monitor_.get()); }
    // When fd() is readable.
    UdevNews take();

private:
    Handle<udev, udev_unref> udev_{udev_new()};
    Handle<udev_monitor, udev_monitor_unref> monitor_{udev_monitor_new_from_netlink(udev_.get(), "udev")};
};

} // namespace rdma_stack
