#pragma once

#include "config/config.h"
#include "host/rdma/node_descriptions.h"

namespace rdma_stack {

// What a pass reads once and hands down. It reads it anew only after it has changed the devices, or had to wait.
struct HostView {
    Config config;
    std::vector<DeviceEntry> devices;
};

inline HostView read_host_view(const Root& root) {
    return {read_config(root), list_device_entries(root)};
}

} // namespace rdma_stack
