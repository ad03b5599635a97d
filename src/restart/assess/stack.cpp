#include "restart/assess/stack.h"

#include "host/net/netdevs.h"
#include "load/hardware.h"
#include "restart/assess/affected.h"
#include "restart/assess/connections.h"
#include "restart/capture/capture.h"

#include <set>

namespace rdma_stack {
namespace {

void read_bus(const Root& root, Stack& stack) {
    std::set<std::string> paths;
    for (const Adapter& adapter : stack.adapters) {
        paths.insert(adapter.bus_device);
        if (!adapter.bus_device.empty())
            for (std::string& child : auxiliary_children(root, adapter.bus_device))
                paths.insert(std::move(child));
    }
    for (const Link& link : stack.links)
        paths.insert(link.bus_device);

    // A driver whose probe failed has no adapter, and is just what an admin wants to reload.
    const Strings members = stack_modules(stack);
    for (const LoadedModule& module : stack.modules) {
        const bool beneath_stack = overlap(module.holders, members);
        if (!contains(members, module.name) && !beneath_stack)
            continue;
        for (const std::string& driver : drivers_of(root, module.name)) {
            stack.drivers.push_back(module.name);
            for (std::string& path : devices_bound_to(root, driver))
                paths.insert(std::move(path));
        }
    }
    for (const BoundDriver& bound : read_hardware(root, {}).drivers) {
        stack.rdma_halves[cat(bound.core.driver)] = bound.core.rdma_module;
        stack.drivers.emplace_back(bound.core.rdma_module);
    }

    for (const std::string& path : paths)
        if (!path.empty())
            stack.bus.push_back(read_bus_device(root, path));
}

// A connection may be bound to another link than the one that its server's address leads to.
std::vector<Connection> connections_of(const Root& root, const RemoteStorage& storage) {
    std::vector<Connection> connections;
    for (const Address& peer : storage.peers)
        connections.push_back({.peer = peer});
    if (storage.carries_system && storage.module.empty())
        for (const Connection& connection : read_tcp_connections(root))
            if (storage.hides_peers || contains(storage.peers, connection.peer))
                connections.push_back(connection);
    return connections;
}

StorageUse locate(const Root& root, Netdevs& stacking, RemoteStorage storage) {
    StorageUse use;
    // Finding a route is wasted on the many mounts that a restart merely pauses.
    if (storage.uses_any_link)
        use.links = addressed_links(root);
    else if (storage.carries_system || storage.gives_up || !storage.module.empty())
        use.links = links_of(root, connections_of(root, storage));
    if (!storage.device.empty())
        use.devices.push_back(storage.device);
    for (const std::string& link : use.links)
        std::ranges::move(stacking.devices_beneath(link), std::back_inserter(use.devices));
    use.storage = std::move(storage);
    return use;
}

// Only with `all_sockets` are netlink sockets looked for in containers: for each, the kernel walks those of them all.
DeviceUsers read_device_users(NetNamespaces& namespaces, const std::vector<Adapter>& adapters, bool all_sockets) {
    DeviceUserReader reader(namespaces.root());
    for (const NamespaceId netns : namespaces.ids()) {
        const bool has_devices = netns == 0 || std::ranges::count(adapters, netns, &Adapter::netns) > 0;
        if (!has_devices && !all_sockets)
            continue;
        namespaces.visit_if_there(netns, [&] {
            if (netns == 0 || all_sockets)
                reader.add_netlink_sockets();
            if (has_devices)
                reader.add_devices(netns);
        });
    }
    return reader.finish();
}

} // namespace

Stack read_stack(NetNamespaces& namespaces) {
    const Root& root = namespaces.root();
    Stack stack{.modules = read_loaded_modules(root),
                .adapters = read_adapters(namespaces),
                .links = read_links(namespaces, namespaces.ids())};
    read_bus(root, stack);
    return stack;
}

Uses read_uses(NetNamespaces& namespaces, const Stack& stack, const Job& job, int caller) {
    const Root& root = namespaces.root();
    const LoadedModule* core = find_module(stack.modules, "ib_core");
    const bool core_is_held = job.reloads("ib_core") && core != nullptr && core->references > std::ssize(core->holders);
    Uses uses{.users = read_device_users(namespaces, stack.adapters, core_is_held),
              .default_route_links = default_route_links(root)};
    Netdevs stacking(root);
    for (RemoteStorage& storage : read_remote_storage(root))
        uses.storage.push_back(locate(root, stacking, std::move(storage)));
    for (const Connection& connection : read_ssh_connections(root, caller))
        uses.ssh.push_back({format_address(connection.peer), links_of(root, {connection})});
    return uses;
}

} // namespace rdma_stack
