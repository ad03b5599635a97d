#include "restart/capture/capture.h"

#include "base/retry.h"
#include "describe/describe.h"
#include "host/net/netdevs.h"
#include "host/rdma/node_descriptions.h"
#include "host/rdma/rdma_netlink.h"
#include "host/rdma/roce_defaults.h"
#include "restart/reload/units.h"

#include <set>

namespace rdma_stack {
namespace {

Adapter read_adapter(const Root& root, const std::string& name, NamespaceId netns) {
    Adapter adapter{.name = name, .netns = netns, .guid = root.value(device_path(name, "node_guid")).value_or("")};
    if (const auto parent = root.value(device_path(name, "parent"))) {
        adapter.software_type = "rxe";
        adapter.software_link = *parent;
    } else if (root.link_target(device_path(name, "device"))) {
        adapter.bus_device = root.resolve(device_path(name, "device")).value_or("");
    } else if (read_protocol(root, name, 1) == Protocol::iwarp) {
        adapter.software_type = "siw";
        adapter.software_link = Netdevs(root).main_link({name, 1}).value_or("");
    }
    for (const int port : list_ports(root, name))
        if (is_active(read_port_state(root, {name, port})))
            adapter.active_ports.push_back(port);
    // One that cannot be read is no reason to refuse a restart.
    Strings ignored;
    attempt(ignored, [&] { adapter.description = read_node_description(root, name); });
    return adapter;
}

void add_adapters_from_kernel(const Root& root, NamespaceId netns, std::vector<Adapter>& adapters) {
    RdmaNetlink kernel;
    std::vector<ListedDevice> devices = kernel.list();
    std::ranges::sort(devices, [](const auto& a, const auto& b) { return natural_less(a.name, b.name); });
    for (const ListedDevice& device : devices) {
        Adapter& adapter = adapters.emplace_back(read_adapter(root, device.name, netns));
        adapter.is_sub_device = device.is_sub_device;
        if (adapter.software_type == "siw")
            adapter.software_link = join(kernel.links(device.name), "");
    }
}

// `describe` writes our own texts again. It does not see other namespaces, nor touch unmanaged devices.
void keep_foreign_descriptions(const Root& root, const Config& config, Job& job) {
    for (const Description& description : read_descriptions(root, config)) {
        for (Adapter& adapter : job.adapters) {
            if (adapter.netns != 0 || adapter.name != description.device)
                continue;
            adapter.overridden = description.reason == Reason::overridden;
            if (!adapter.overridden && description.reason != Reason::unmanaged)
                adapter.description.reset();
        }
    }
}

bool has_roce_port(NetNamespaces& namespaces, const Adapter& adapter) {
    bool found = false;
    namespaces.visit_if_there(adapter.netns, [&] {
        for (const int port : list_ports(namespaces.root(), adapter.name))
            found = found || read_protocol(namespaces.root(), adapter.name, port) == Protocol::roce;
    });
    return found;
}

Strings read_bound_units(const Job& job) {
    Strings links, units, without_systemd;
    for (const Link& link : job.links)
        if (link.id.netns == 0)
            links.push_back(link.name);
    if (!links.empty())
        attempt(without_systemd, [&] { units = Units().bound_to_links(links); });
    return units;
}

} // namespace

std::vector<Adapter> read_adapters(NetNamespaces& namespaces) {
    const Root& root = namespaces.root();
    std::vector<Adapter> adapters;
    // A copy has no netlink, and without ib_core asking it would load that.
    if (!root.live() || !root.exists(devices_directory))
        for (const std::string& name : list_devices(root))
            adapters.push_back(read_adapter(root, name, 0));
    else
        for (const NamespaceId netns : RdmaNetlink().is_shared() ? std::vector<NamespaceId>{0} : namespaces.ids())
            namespaces.visit_if_there(netns, [&] { add_adapters_from_kernel(root, netns, adapters); });
    return adapters;
}

std::vector<PlacedEntry> affected_entries(const std::vector<Link>& links, const std::vector<PlacedEntry>& entries) {
    const auto is_on_links = [&](const PlacedEntry& placed) {
        const std::vector<int> indexes = links_of(placed.entry);
        return std::ranges::any_of(indexes, [&](int index) {
            return find_link(links, {placed.netns, index}) != nullptr;
        });
    };
    // A route over any link goes when the address that is its source does.
    std::set<std::pair<NamespaceId, std::string>> sources;
    for (const PlacedEntry& placed : entries)
        if (placed.entry.kind == NetEntry::Kind::address && is_on_links(placed))
            sources.emplace(placed.netns, local_address(placed.entry));
    std::vector<PlacedEntry> affected;
    for (const PlacedEntry& placed : entries)
        if (needs_restoring(placed.entry) &&
            (is_on_links(placed) || (placed.entry.kind == NetEntry::Kind::route &&
                                     sources.contains({placed.netns, local_address(placed.entry)}))))
            affected.push_back(placed);
    return affected;
}

void capture(const Config& config, NetNamespaces& namespaces, Job& job) {
    const Root& root = namespaces.root();
    for (SavedModule& module : job.modules)
        module.parameters = read_parameters(root, module.name);
    keep_foreign_descriptions(root, config, job);
    if (!root.live())
        return;
    for (Adapter& adapter : job.adapters)
        if (has_roce_port(namespaces, adapter))
            adapter.roce_defaults = read_roce_defaults(adapter.name);
    for (Link& link : job.links) {
        if (link.id.netns == 0)
            link.manager = read_link_manager(root, link.name, link.id.index);
        namespaces.visit_if_there(link.id.netns, [&] { link.sysctls = read_changed_sysctls(root, link); });
    }
    job.bound_units = read_bound_units(job);
    job.entries = affected_entries(job.links, read_entries(namespaces, namespaces_of(job.links)));
}

} // namespace rdma_stack
