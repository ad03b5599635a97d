#include "restart/capture/capture.h"

#include "base/retry.h"
#include "config/devices.h"
#include "describe/describe.h"
#include "host/net/netdevs.h"
#include "host/rdma/node_descriptions.h"
#include "host/rdma/rdma_netlink.h"
#include "host/rdma/roles.h"
#include "restart/access/devlink.h"
#include "restart/access/link_tuning.h"
#include "restart/access/setting_files.h"
#include "restart/access/units.h"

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
    attempt([&] { adapter.description = read_node_description(root, name); });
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
void keep_descriptions_to_restore(const Root& root, const Config& config, Job& job) {
    for (const Description& description : read_descriptions(root, config)) {
        for (Adapter& adapter : job.adapters) {
            if (adapter.netns != 0 || adapter.name != description.device)
                continue;
            adapter.overridden = description.reason == Reason::overridden;
            if (description.reason == Reason::ours)
                adapter.our_description = adapter.description;
            if (!adapter.overridden && description.reason != Reason::unmanaged)
                adapter.description.reset();
        }
    }
}

void note_declarations(const Root& root, const Config& config, Adapter& adapter) {
    const DeviceSettings declared = read_declared(root, config, adapter);
    if (declared.name != adapter.name)
        adapter.declared_name = declared.name;
    adapter.declared_settings = with_declared(adapter.settings, declared);
    std::erase_if(adapter.declared_settings,
                  [&](const auto& each) { return adapter.settings.at(each.first) == each.second; });
}

void read_bound_units(const Root& root, Job& job, Strings& unknown) {
    Strings links, errors;
    for (const Link& link : job.links)
        if (link.id.netns == 0)
            links.push_back(link.name);
    if (!links.empty() && root.exists("/run/systemd/system"))
        attempt(errors, [&] { job.bound_units = Units().bound_to_links(links); });
    for (const std::string& error : errors)
        unknown.push_back(cat("the units that stop with the links (", error, ')'));
}

// A container is given these by name, and a reload numbers them anew.
std::map<std::string, Strings> device_files(const Root& root) {
    std::map<std::string, Strings> files;
    for (const char* directory : {"/sys/class/infiniband_verbs/", "/sys/class/infiniband_mad/"})
        for (const std::string& name : root.list(directory))
            if (const auto device = root.value(cat(directory, name, "/ibdev")))
                files[*device].push_back(name);
    return files;
}

void add_port_facts(const Root& root, const PortId& port, Parameters& facts) {
    for (const char* file : {"link_layer", "rate"})
        facts[cat("the ", file, " of port ", port.number)] =
            root.value(port_path(port.device, port.number, file)).value_or("");
    // A GID's index follows the order in which the addresses came, and is seldom the same again. An IPv6 address
    // may be a temporary one.
    if (read_protocol(root, port.device, port.number) == Protocol::roce)
        for (const GidEntry& entry : read_gids(root, port))
            if (entry.gid.is_ipv4())
                facts[cat("the ", entry.type.value_or(""), " GID ", format_address(entry.gid), " of port ",
                          port.number)];
}

void add_facts(const Root& root, const std::vector<Adapter*>& adapters) {
    Roles roles(root);
    std::map<std::string, Strings> files = device_files(root);
    for (Adapter* adapter : adapters) {
        // A software device makes its GUID of its link's address.
        adapter->facts = {{"its GUID", adapter->is_software() ? "" : adapter->guid},
                          {"its firmware", root.value(device_path(adapter->name, "fw_ver")).value_or("")},
                          {"its device files", join(files[adapter->name], " ")}};
        add_sysfs_settings(root, device_path(adapter->name, ""), adapter->setting_files);
        for (const int port : std::exchange(adapter->active_ports, {})) {
            const Role role = roles.of({adapter->name, port});
            if (role == Role::data)
                adapter->active_ports.push_back(port);
            if (role != Role::representor)
                add_port_facts(root, {adapter->name, port}, adapter->facts);
        }
    }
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

void read_facts(NetNamespaces& namespaces, std::vector<Adapter>& adapters) {
    std::map<NamespaceId, std::vector<Adapter*>> adapters_in;
    for (Adapter& adapter : adapters) {
        adapters_in[adapter.netns].push_back(&adapter);
        if (!adapter.is_software())
            add_debugfs_settings(namespaces.root(), base_name(adapter.bus_device), adapter.setting_files);
    }
    for (const auto& here : adapters_in)
        namespaces.visit_if_there(here.first, [&] { add_facts(namespaces.root(), here.second); });
}

void read_facts(const Root& root, std::vector<BusDevice>& devices) {
    for (BusDevice& device : devices)
        add_bus_device_facts(root, device);
    add_devlink_facts(devices);
}

DeviceSettings read_declared(const Root& root, const Config& config, const Adapter& adapter) {
    return adapter.netns == 0 && declares_settings(config)
               ? configure_devices(root, config, {adapter.name}).devices.at(0).settings
               : DeviceSettings();
}

bool has_namesake_in_host(const Root& root, const Adapter& adapter) {
    return adapter.netns != 0 && root.exists(device_path(adapter.name, ""));
}

SettingsSnapshot read_settings(NetNamespaces& namespaces, const Adapter& adapter) {
    SettingsSnapshot settings;
    if (!has_namesake_in_host(namespaces.root(), adapter))
        settings = read_snapshot(namespaces.root(), adapter.name);
    if (adapter.netns != 0)
        namespaces.visit_if_there(adapter.netns,
                                  [&] { settings.merge(read_snapshot(namespaces.root(), adapter.name)); });
    return settings;
}

std::vector<PlacedEntry> affected_entries(const std::vector<Link>& links, const std::vector<PlacedEntry>& entries) {
    std::set<LinkId> ids;
    for (const Link& link : links)
        ids.insert(link.id);
    // A route over any link goes when the address that is its source does, or its next-hop object.
    std::set<std::pair<NamespaceId, std::string>> sources;
    std::set<std::pair<NamespaceId, uint32_t>> objects;
    const auto is_hit = [&](const PlacedEntry& placed) {
        const std::vector<int> indexes = links_of(placed.entry);
        const std::vector<uint32_t> used = next_hop_ids_used(placed.entry);
        return std::any_of(indexes.begin(), indexes.end(),
                           [&](int index) {
                               return ids.contains({placed.netns, index});
                           }) ||
               std::any_of(used.begin(), used.end(),
                           [&](uint32_t id) {
                               return objects.contains({placed.netns, id});
                           }) ||
               (placed.entry.kind == NetEntry::Kind::route &&
                sources.contains({placed.netns, local_address(placed.entry)}));
    };
    // A group may be listed before its members.
    for (const auto kind : {NetEntry::Kind::address, NetEntry::Kind::next_hop, NetEntry::Kind::next_hop}) {
        for (const PlacedEntry& placed : entries) {
            if (placed.entry.kind != kind || !is_hit(placed))
                continue;
            if (kind == NetEntry::Kind::address)
                sources.emplace(placed.netns, local_address(placed.entry));
            else
                objects.emplace(placed.netns, next_hop_id(placed.entry));
        }
    }
    std::vector<PlacedEntry> affected;
    for (const PlacedEntry& placed : entries)
        if (needs_restoring(placed.entry) && is_hit(placed))
            affected.push_back(placed);
    return affected;
}

Strings capture(const Config& config, NetNamespaces& namespaces, Job& job) {
    const Root& root = namespaces.root();
    for (SavedModule& module : job.modules)
        module.parameters = read_parameters(root, module.name);
    keep_descriptions_to_restore(root, config, job);
    read_facts(namespaces, job.adapters);
    for (Adapter& adapter : job.adapters) {
        adapter.settings = read_settings(namespaces, adapter);
        note_declarations(root, config, adapter);
    }
    Strings unknown;
    if (!root.live())
        return unknown;
    read_facts(root, job.unbound);
    std::vector<Link*> links;
    LinkManagers managers(root);
    for (Link& link : job.links) {
        links.push_back(&link);
        if (link.id.netns == 0)
            link.manager = managers.of(link.name, link.id.index);
    }
    read_bound_units(root, job, unknown);
    const std::vector<PlacedEntry> entries = read_entries(namespaces, namespaces_of(job.links));
    read_tuning(namespaces, links, entries);
    job.entries = affected_entries(job.links, entries);
    return unknown;
}

} // namespace rdma_stack
