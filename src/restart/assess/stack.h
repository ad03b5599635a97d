#pragma once

#include "restart/assess/device_users.h"
#include "restart/assess/remote_storage.h"
#include "restart/capture/job.h"

namespace rdma_stack {

// The host's RDMA stack as plain values, from every network namespace.
struct Survey {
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

Survey read_survey(const Root& root, NetNamespaces& namespaces);
// `caller` is the pid of the command that the admin started.
Uses read_uses(const Root& root, NetNamespaces& namespaces, const Survey& survey, int caller);

std::vector<Adapter> read_adapters(const Root& root, NetNamespaces& namespaces);
std::vector<PlacedEntry> read_entries(NetNamespaces& namespaces, const std::vector<NamespaceId>& ids);

// The host's namespace, and those of these links or adapters.
template <class Item, class Namespace>
std::vector<NamespaceId> namespaces_of(const std::vector<Item>& items, Namespace netns_of) {
    std::vector<NamespaceId> ids{0};
    for (const Item& item : items)
        if (!contains(ids, netns_of(item)))
            ids.push_back(netns_of(item));
    return ids;
}
std::vector<NamespaceId> namespaces_of(const std::vector<Link>& links);

} // namespace rdma_stack
