#include "restart/assess/stack.h"

#include "host/modules/modules.h"
#include "host/net/netdevs.h"
#include "host/rdma/rdma_netlink.h"
#include "load/hardware.h"
#include "restart/assess/affected.h"
#include "restart/assess/connections.h"

namespace rdma_stack {
namespace {

std::vector<ListedDevice> list_in_natural_order(const Root& root) {
    std::vector<ListedDevice> devices;
    if (root.live())
        devices = RdmaNetlink().list();
    else
        for (std::string& name : list_devices(root))
            devices.push_back({std::move(name)});
    std::sort(devices.begin(), devices.end(),
              [](const auto& a, const auto& b) { return natural_less(a.name, b.name); });
    return devices;
}

Adapter read_adapter(const Root& root, const std::string& name, NamespaceId netns) {
    Adapter adapter{.name = name, .netns = netns, .guid = root.value(device_path(name, "node_guid")).value_or("")};
    if (const auto parent = root.value(device_path(name, "parent"))) {
        adapter.software_type = "rxe";
        adapter.software_link = *parent;
    } else if (root.link_target(device_path(name, "device"))) {
        adapter.bus_device = root.resolve(device_path(name, "device")).value_or("");
    } else if (read_protocol(root, name, 1) == Protocol::iwarp) {
        adapter.software_type = "siw";
        adapter.software_link =
            root.live() ? join(RdmaNetlink().links(name), "") : Netdevs(root).main_link({name, 1}).value_or("");
    }
    for (const int port : list_ports(root, name))
        if (is_active(read_port_state(root, {name, port})))
            adapter.active_ports.push_back(port);
    adapter.description = root.read(device_path(name, "node_desc"));
    if (adapter.description && adapter.description->ends_with('\n'))
        adapter.description->pop_back();
    return adapter;
}

void read_bus(const Root& root, Survey& survey) {
    Strings paths;
    for (const Adapter& adapter : survey.adapters) {
        paths.push_back(adapter.bus_device);
        if (!adapter.bus_device.empty())
            for (std::string& child : auxiliary_children(root, adapter.bus_device))
                paths.push_back(std::move(child));
    }
    for (const Link& link : survey.links)
        paths.push_back(link.bus_device);

    // A driver whose probe failed has no adapter, and is just what an admin wants to reload.
    const Strings stack = stack_modules(survey);
    for (const LoadedModule& module : survey.modules) {
        const bool beneath_stack = std::find_first_of(module.holders.begin(), module.holders.end(), stack.begin(),
                                                      stack.end()) != module.holders.end();
        if (!contains(stack, module.name) && !beneath_stack)
            continue;
        for (const std::string& driver : drivers_of(root, module.name)) {
            survey.drivers.push_back(module.name);
            for (std::string& path : devices_bound_to(root, driver))
                paths.push_back(std::move(path));
        }
    }
    for (const BoundDriver& bound : read_hardware(root, {}).drivers) {
        survey.rdma_halves[cat(bound.core.driver)] = bound.core.rdma_module;
        survey.drivers.emplace_back(bound.core.rdma_module);
    }

    std::sort(paths.begin(), paths.end());
    paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
    for (const std::string& path : paths)
        if (!path.empty())
            survey.bus.push_back(read_bus_device(root, path));
}

// A connection may be bound to another link than the one that its server's address leads to.
std::vector<Connection> connections_of(const Root& root, const RemoteStorage& storage) {
    std::vector<Connection> connections;
    for (const std::string& peer : storage.peers)
        connections.push_back({peer});
    if (storage.carries_system && storage.module.empty())
        for (Connection& connection : read_tcp_connections(root))
            if (storage.hides_peers || contains(storage.peers, connection.peer))
                connections.push_back(std::move(connection));
    return connections;
}

StorageUse locate(const Root& root, Netdevs& stacking, RemoteStorage storage) {
    StorageUse use;
    // Finding a route is wasted on the many mounts that a restart merely pauses.
    if (storage.carries_system || storage.gives_up || !storage.module.empty())
        use.links = links_of(root, connections_of(root, storage));
    if (!storage.device.empty())
        use.devices.push_back(storage.device);
    for (const std::string& link : use.links)
        for (const PortId& port : stacking.ports_beneath(link))
            use.devices.push_back(port.device);
    use.storage = std::move(storage);
    return use;
}

} // namespace

std::vector<NamespaceId> namespaces_of(const std::vector<Link>& links) {
    return namespaces_of(links, [](const Link& link) { return link.id.netns; });
}

std::vector<Adapter> read_adapters(const Root& root, NetNamespaces& namespaces) {
    // Asking netlink would load ib_core.
    if (root.live() && !root.exists(devices_directory))
        return {};
    const bool shared = !root.live() || RdmaNetlink().is_shared();
    std::vector<Adapter> adapters;
    for (const NamespaceId netns : shared ? std::vector<NamespaceId>{0} : namespaces.ids()) {
        namespaces.visit_if_there(netns, [&] {
            for (const ListedDevice& device : list_in_natural_order(root))
                adapters.emplace_back(read_adapter(root, device.name, netns)).is_sub_device = device.is_sub_device;
        });
    }
    return adapters;
}

std::vector<PlacedEntry> read_entries(NetNamespaces& namespaces, const std::vector<NamespaceId>& ids) {
    std::vector<PlacedEntry> entries;
    for (const NamespaceId netns : ids)
        namespaces.visit_if_there(netns, [&] {
            for (NetEntry& entry : read_net_entries())
                entries.push_back({netns, std::move(entry)});
        });
    return entries;
}

Survey read_survey(const Root& root, NetNamespaces& namespaces) {
    Survey survey{.modules = read_loaded_modules(root),
                  .adapters = read_adapters(root, namespaces),
                  .links = read_links(root, namespaces, namespaces.ids())};
    read_bus(root, survey);
    return survey;
}

Uses read_uses(const Root& root, NetNamespaces& namespaces, const Survey& survey, int caller) {
    const auto homes = namespaces_of(survey.adapters, [](const Adapter& adapter) { return adapter.netns; });
    Uses uses{.users = read_device_users(root, namespaces, homes), .default_route_links = default_route_links(root)};
    Netdevs stacking(root);
    for (RemoteStorage& storage : read_remote_storage(root))
        uses.storage.push_back(locate(root, stacking, std::move(storage)));
    for (const Connection& connection : read_ssh_connections(root, caller))
        uses.ssh.push_back({ip_text(connection.peer), links_of(root, {connection})});
    return uses;
}

} // namespace rdma_stack
