#pragma once

#include "host/system/processes.h"
#include "restart/capture/job.h"

namespace rdma_stack {

// One way in which a process holds the RDMA stack.
struct Hold {
    // "uverbs0", "umad0", "issm0", "rdma_cm", "an RDMA netlink socket" or "resources".
    std::string what;
    // Empty where it is not tied to one device.
    std::string device;
    // The module that it keeps from unloading.
    std::string module;

    bool operator==(const Hold&) const = default;
};

struct ProcessUser {
    Process process;
    std::string user;
    std::vector<Hold> holds;
};

// A module that has resources on a device.
struct KernelUser {
    std::string module;
    std::string device;
    // It has a connection, not merely a listener or a protection domain.
    bool connected = false;
};

struct DeviceUsers {
    std::vector<ProcessUser> processes;
    std::vector<KernelUser> modules;
};

// Open files and the kernel's own records each miss users that the other shows, so both are read.
// Only with `all_sockets` are netlink sockets looked for in containers: for each, the kernel walks those of them all.
DeviceUsers read_device_users(NetNamespaces& namespaces, const std::vector<Adapter>& adapters, bool all_sockets);

} // namespace rdma_stack
