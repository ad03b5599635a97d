#include "inspect/facts.h"

#include "base/lock.h"
#include "config/names.h"
#include "describe/notes.h"
#include "host/net/ethernet_ports.h"
#include "host/rdma/device_files.h"
#include "host/system/hostname.h"
#include "inspect/link_facts.h"

#include <linux/capability.h>
#include <set>

namespace rdma_stack {
namespace {

// The first word after `label` in a file in /proc.
std::string word_after(const std::string& text, std::string_view label) {
    const std::size_t at = text.find(label);
    const auto rest = words(at == std::string::npos ? "" : std::string_view(text).substr(at + label.size()));
    return rest.empty() ? "" : std::string(rest[0]);
}

std::optional<Memlock> read_memlock(const Root& root) {
    const std::string limits = root.read("/proc/self/limits").value_or("");
    const auto bytes = parse_number<std::uint64_t>(word_after(limits, "Max locked memory"));
    if (!bytes)
        return std::nullopt;
    const std::string status = root.read("/proc/self/status").value_or("");
    const auto capabilities = parse_number<std::uint64_t>(word_after(status, "CapEff:"), 16).value_or(0);
    return Memlock{*bytes, (capabilities >> CAP_IPC_LOCK & 1) == 0};
}

std::optional<bool> is_watcher_running(const Root& root) {
    const Lock::Holder holder = Lock::holder(root, watcher_lock_path);
    return holder == Lock::Holder::unknown ? std::nullopt : std::optional(holder != Lock::Holder::nobody);
}

IpoibLink read_ipoib_link(const Root& root, Netdevs& netdevs, const std::string& name) {
    return {.name = name,
            .child = !netdevs.lowers(name).empty(),
            .pkey = read_ipoib_pkey(root, name),
            .carrier = read_carrier(root, name),
            .mtu = read_link_mtu(root, name),
            .datagram_mode = root.value(netdev_path(name, "mode")) == "datagram"};
}

std::vector<IpoibLink> read_ipoib_links(const Root& root, Netdevs& netdevs, const PortId& port) {
    std::vector<IpoibLink> links;
    for (const std::string& name : netdevs.links_above(port))
        if (is_ipoib(root, name) && !is_bond(root, name))
            links.push_back(read_ipoib_link(root, netdevs, name));
    return links;
}

std::optional<std::string> read_model(const Root& root, const DeviceStatus& device) {
    if (device.board_id)
        return device.board_id;
    const auto value = [&](std::string_view file) { return root.value(device_path(device.name, file)); };
    const auto vendor = value("device/vendor");
    const auto product = value("device/device");
    if (!vendor || !product)
        return std::nullopt;
    return cat(*vendor, ':', *product, ':', value("device/subsystem_device").value_or(""));
}

// Whether a port with no interface that we can find really has none.
bool can_see_all_links(const Root& root, Vantage vantage) {
    if (vantage != Vantage::copy)
        return vantage == Vantage::host;
    const Strings links = list_netdevs(root);
    const auto readable = [&](const std::string& link) { return root.exists(netdev_path(link, "")); };
    return root.exists(netdevs_directory) && std::ranges::all_of(links, readable);
}

// What each selector matches.
std::vector<GroupEntry> read_selection(const Root& root, EntryReader& reader, std::span<const Selector> selectors,
                                       Facts& facts) {
    std::vector<GroupEntry> selection;
    for (const Selector& selector : selectors)
        if (selection.emplace_back(reader.selection(selector)).is_missing())
            facts.unmatched.push_back(
                {no_match_message(root, {&selector, 1}), is_mistyped(reader.matcher(), selector)});
    return selection;
}

// What stands on a port that the findings cover.
void add_links(const Root& root, Netdevs& netdevs, PortFacts& port) {
    if (port.is_managed())
        port.ipoib = read_ipoib_links(root, netdevs, port.id);
    if (port.ipoib.size() > 1)
        port.pkeys = read_pkeys(root, port.id);
    if (port.is_managed() || !is_active(port.state))
        return;
    const bool needs_gids = port.protocol == Protocol::roce && !read_standby_bond(root, netdevs, port.id);
    if (needs_gids)
        port.has_any_gid = has_gid(root, port.id, false);
    if (needs_gids && port.selected)
        port.has_routable_gid = has_gid(root, port.id, true);
    if (port.netdev && is_bond(root, *port.netdev))
        for (std::string& member : netdevs.lowers(*port.netdev))
            if (is_link_down(root, member))
                port.down_members.push_back(std::move(member));
}

// `everything` is for a check with no selector.
DeviceFacts read_device_facts(const Root& root, DeviceStatus status, const MemberNames& selected, bool everything) {
    const std::string name = status.name;
    const bool only_manages = !status.ports.empty() && status.ports[0].role == Role::management;
    DeviceFacts device{std::move(status)};
    device.model = read_model(root, device.status);
    device.virtual_function = is_virtual_function(root, name);
    device.is_smi = only_manages && is_smi_device(root, name);
    std::ranges::move(std::exchange(device.status.uplinks, {}), std::back_inserter(device.status.ports));
    for (PortStatus& each : std::exchange(device.status.ports, {})) {
        PortFacts& port = device.ports.emplace_back(PortFacts{std::move(each)});
        port.selected = everything ? !port.groups.empty() : selected.contains(port.name());
        port.covered = port.selected || (everything && port.role == Role::data);
        device.selected = device.selected || port.selected;
    }
    device.covered = device.selected || (everything && !only_manages);
    return device;
}

// Each read of a port is a command to the firmware, and a switchdev host has hundreds of representors.
std::vector<SelectedDevice> ports_to_read(const Root& root, Netdevs& netdevs, const Strings& names,
                                          const MemberNames& asked) {
    std::vector<SelectedDevice> devices;
    for (const std::string& name : names) {
        std::vector<int> ports = list_ports(root, name);
        if (netdevs.is_switchdev(name))
            std::erase_if(ports, [&](int number) { return !asked.contains(port_name({name, number})); });
        devices.push_back({name, ports});
    }
    return devices;
}

// All devices, also with selectors: subnets and descriptions are compared across them.
void read_devices(const Root& root, const Config& config, std::span<const Selector> selectors, Facts& facts) {
    EntryReader reader(root);
    Netdevs& netdevs = reader.matcher().netdevs();
    const std::vector<GroupEntry> selection = read_selection(root, reader, selectors, facts);
    const std::vector<GroupPorts> groups = reader.groups(config);
    const MemberNames selected = names_in(selection);
    MemberNames asked = names_in(groups);
    asked.insert(selected.begin(), selected.end());
    const auto everything = ports_to_read(root, netdevs, reader.matcher().all_devices(), asked);
    const bool links_visible = can_see_all_links(root, facts.vantage);
    std::vector<DeviceStatus> devices = read_inventory(root, netdevs, config, everything, Detail::identity);
    add_memberships(root, devices, groups);
    for (const GroupEntry& entry : selection)
        for (const Uplink& uplink : entry.uplinks)
            add_uplink(root, devices, uplink);
    for (MissedGroup& missed : find_missed_groups(root, reader, config, groups))
        if (asks_for_group(selectors, missed.name))
            facts.missed_groups.push_back(std::move(missed));
    for (const auto& [group, entries] : groups)
        facts.groups.push_back({*group, entries, asks_for_group(selectors, group->name)});
    for (DeviceStatus& status : devices) {
        for (PortFacts& port :
             facts.devices.emplace_back(read_device_facts(root, std::move(status), selected, selectors.empty()))
                 .ports) {
            if (port.role != Role::data)
                continue;
            port.lacks_netdev = !port.netdev && links_visible && root.exists(device_path(port.id.device, "device/"));
            port.addresses = addresses_of(netdevs, port.id, facts.addresses);
            for (const LinkAddress& address : port.addresses)
                if (!facts.arp.contains(address.link))
                    facts.arp[address.link] = read_arp_settings(root, address.link);
            if (port.covered)
                add_links(root, netdevs, port);
        }
    }
    const auto missing_files = read_missing_device_files(root);
    for (DeviceFacts& device : facts.devices) {
        const std::string& name = device.status.name;
        if (netdevs.is_switchdev(name))
            device.representors = list_ports(root, name).size();
        if (const auto file = missing_files.find(name); file != missing_files.end())
            device.missing_file = file->second;
    }
    add_link_facts(root, netdevs, facts);
}

std::vector<IdleFunction> read_selected_functions(const Root& root, const Hardware& hardware,
                                                  std::span<const Selector> selectors) {
    std::vector<IdleFunction> idle = read_idle_functions(root, hardware.drivers);
    std::erase_if(idle, [&](const IdleFunction& function) {
        const auto is_it = [&](const Selector& selector) { return names_function(selector, function.address); };
        return !selectors.empty() && std::ranges::none_of(selectors, is_it);
    });
    return idle;
}

// With no selector, also those of a device that has no data port.
void add_settings(const Root& root, const Config& config, bool everything, Facts& facts) {
    std::set<std::string> covered;
    for (const DeviceFacts& device : facts.devices)
        if (everything || device.covered)
            covered.insert(device.status.name);
    std::vector<DeviceEntry> devices = list_device_entries(root);
    std::erase_if(devices, [&](const DeviceEntry& device) { return !covered.contains(device.name); });
    facts.settings = read_differences(root, config, names_of(devices), everything, facts.config_errors);
    facts.hook_failures = read_hook_failures(root, devices);
    facts.pending_hooks = read_pending_hooks(root, devices);
}

void add_verbs(const Root& root, Facts& facts) {
    Strings with_ipoib;
    for (const DeviceFacts& device : facts.devices)
        for (const PortFacts& port : device.ports)
            if (is_active(port.state) && !port.ipoib.empty())
                with_ipoib.push_back(device.status.name);
    VerbsView verbs = read_verbs(root, with_ipoib);
    facts.verbs_library_missing = verbs.access == VerbsView::Access::no_library;
    if (verbs.access != VerbsView::Access::listed)
        return;
    // libibverbs also omits a device whose node is missing from /dev, as in most containers.
    for (DeviceFacts& device : facts.devices) {
        if (facts.vantage == Vantage::host && !device.is_smi && !device.missing_file)
            device.has_verbs_provider = verbs.devices.contains(device.status.name);
        for (PortFacts& port : device.ports)
            port.mtu = verbs.devices[device.status.name][port.id.number];
    }
}

} // namespace

Facts read_facts(const Root& root, std::span<const Selector> selectors) {
    const Config config = read_config(root);
    const Hardware hardware = read_hardware(root, selectors);
    Facts facts{read_vantage(root)};
    facts.blind = blind_copy_message(root);
    facts.config_errors = config.errors;
    facts.group_errors = config.group_errors;
    facts.config_warnings = config.warnings;
    facts.long_names = long_name_warnings(config);
    facts.ignored_files = read_ignored_files(root);
    facts.unused_sections = unused_sections(root, config);
    facts.restart_pending = is_restart_pending(root);
    facts.kernel_release = root.value("/proc/sys/kernel/osrelease");
    facts.openibd_loads = openibd_loads(config, hardware);
    facts.modules = read_module_facts(root, config, hardware);
    facts.addresses = read_link_addresses(root);
    read_devices(root, config, selectors, facts);
    add_settings(root, config, selectors.empty(), facts);
    if (facts.vantage != Vantage::container) {
        facts.idle_functions = read_selected_functions(root, hardware, selectors);
        facts.outdated = read_outdated_modules(root);
    }
    if (!facts.devices.empty()) {
        facts.hostname_visible = root.exists("/proc/sys/kernel/hostname") && read_hostname(root);
        if (facts.vantage == Vantage::host)
            facts.watcher_running = is_watcher_running(root);
        facts.memlock = read_memlock(root);
        add_verbs(root, facts);
    }
    return facts;
}

std::vector<const Group*> groups_of(const Facts& facts, const PortFacts& port) {
    const Strings names = group_names(port);
    std::vector<const Group*> groups;
    for (const GroupFacts& group : facts.groups)
        if (contains(names, group.declared.name))
            groups.push_back(&group.declared);
    return groups;
}

} // namespace rdma_stack
