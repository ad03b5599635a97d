#pragma once

#include "base/handle.h"

#include <libudev.h>
#include <string>
#include <unordered_map>

namespace rdma_stack {

struct UdevNews {
    // The RDMA devices of which udev has handled an event, and whether our rule has left each to the watcher.
    std::unordered_map<std::string, bool> devices;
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
    void add_to(UdevNews& news);

private:
    Handle<udev, udev_unref> udev_{udev_new()};
    Handle<udev_monitor, udev_monitor_unref> monitor_{udev_monitor_new_from_netlink(udev_.get(), "udev")};
};

} // namespace rdma_stack
