#pragma once

#include "host/rdma/device_users.h"
#include "restart/assess/remote_storage.h"
#include "restart/capture/job.h"

namespace rdma_stack {

// The host's RDMA stack as plain values, from every network namespace.
struct Stack {
    std::vector<LoadedModule> modules;
    // The modules that have registered a bus driver, or are the RDMA half of a bound one.
    Strings drivers;
    // A core driver's module, and its RDMA half.
    std::map<std::string, std::string> rdma_halves;
    std::vector<BusDevice> bus;
    std::vector<Adapter> adapters;
    std::vector<Link> links;
};

struct StorageUse {
    RemoteStorage storage;
    // The links that its servers are behind, and the RDMA devices beneath those. Empty if unknown.
    Strings links;
    Strings devices;
};

struct SshUse {
    std::string peer;
    Strings links;
};

// Who depends on the stack.
struct Uses {
    DeviceUsers users;
    std::vector<StorageUse> storage;
    std::vector<SshUse> ssh;
    Strings default_route_links;
};

Stack read_stack(NetNamespaces& namespaces);
// `caller` is the pid of the command that the admin started.
Uses read_uses(NetNamespaces& namespaces, const Stack& stack, const Job& job, int caller);

} // namespace rdma_stack
