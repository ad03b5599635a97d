#include "inspect/facts.h"

#include "host/system/hostname.h"
#include "host/system/processes.h"

#include <linux/capability.h>
#include <net/if.h>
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
    // With hidepid, other users' processes are hidden, and PID 1 with them.
    if (!root.value("/proc/1/comm"))
        return std::nullopt;
    for (const int pid : list_processes(root)) {
        if (root.value(cat("/proc/", pid, "/comm")) != "rdma-stack")
            continue;
        const std::string command_line = root.read(cat("/proc/", pid, "/cmdline")).value_or("");
        if (contains(split(command_line, '\0'), "watch") && command_line.find("--root") == std::string::npos)
            return true;
    }
    return false;
}

// Every part of every device's path, since a support bundle may keep only the link in /sys/class.
std::set<std::string> hardware_in_use(const Root& root, const std::vector<DeviceFacts>& devices) {
    std::set<std::string> names;
    for (const DeviceFacts& device : devices) {
        const std::string path = root.link_target(cat(devices_directory, '/', device.status.name)).value_or("");
        for (const std::string_view part : words(path, "/"))
            names.emplace(part);
        names.insert(device.status.pci_address.value_or(""));
    }
    return names;
}

std::vector<IdleFunction> read_idle_functions(const Root& root, std::span<const Selector> selectors,
                                              const Hardware& hardware, const std::vector<DeviceFacts>& devices) {
    std::map<std::string, IdleFunction> candidates;
    for (const std::string& address : list_pci_functions(root))
        candidates[address];
    for (const BoundDriver& bound : hardware.drivers)
        for (const std::string& address : bound.pci_addresses)
            candidates[address] = {{address, cat(bound.core.driver)}, cat(bound.core.rdma_module)};

    const std::set<std::string> in_use = hardware_in_use(root, devices);
    std::vector<IdleFunction> idle;
    for (const auto& [address, known] : candidates) {
        const auto is_it = [&wanted = address](const Selector& selector) { return pci_address_of(selector) == wanted; };
        if (in_use.contains(address) || (!selectors.empty() && std::ranges::none_of(selectors, is_it)))
            continue;
        IdleFunction function{read_pci_function(root, address), known.rdma_module};
        if (known.driver)
            function.driver = known.driver;
        // Bonded Ethernet functions share one device, which sits on the card's first function.
        const bool bonded = in_use.contains(address.substr(0, address.size() - 1) + '0');
        if (function.fabric_adapter || (!function.rdma_module.empty() && !bonded))
            idle.push_back(std::move(function));
    }
    return idle;
}

IpoibLink read_ipoib_link(const Root& root, Netdevs& netdevs, const std::string& name) {
    const auto value = [&](std::string_view file) { return root.value(netdev_path(name, file)).value_or(""); };
    IpoibLink link{name, !netdevs.lowers(name).empty(), read_ipoib_pkey(root, name)};
    const std::string carrier = value("carrier");
    if ((parse_hex(value("flags")).value_or(IFF_UP) & IFF_UP) != 0 && (carrier == "0" || carrier == "1"))
        link.carrier = carrier == "1";
    link.mtu = parse_number<int>(value("mtu"));
    link.datagram_mode = value("mode") == "datagram";
    return link;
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

// All devices, also with selectors: a port is judged against its siblings.
void read_devices(const Root& root, const Config& config, std::span<const Selector> selectors, Facts& facts) {
    std::map<std::string, std::vector<int>> matches;
    for (const Selector& selector : selectors) {
        const auto found = select_ports(root, {&selector, 1});
        if (found.empty())
            facts.unmatched.push_back(selector.text);
        for (const SelectedDevice& device : found)
            matches[device.name].insert(matches[device.name].end(), device.ports.begin(), device.ports.end());
    }

    Netdevs netdevs(root);
    const bool links_visible = can_see_all_links(root, facts.vantage);
    for (DeviceStatus& each : read_inventory(root, config, select_ports(root, {}), Detail::identity)) {
        DeviceFacts device{each};
        device.selected = matches.contains(each.name);
        device.covered = device.selected || selectors.empty();
        device.model = read_model(root, device.status);
        device.virtual_function = root.link_target(device_path(each.name, "device/physfn")).has_value();
        device.pcie = read_pcie_status(root, device_path(each.name, "device"));
        for (PortStatus& status : std::exchange(device.status.ports, {})) {
            PortFacts port{std::move(status)};
            port.selected = device.selected && contains(matches[each.name], port.id.number);
            port.covered = port.selected || selectors.empty();
            port.lacks_netdev = !port.netdev && links_visible && root.exists(device_path(each.name, "device/"));
            port.addresses = addresses_of(netdevs, port.id, facts.addresses);
            if (port.covered && port.is_managed())
                port.ipoib = read_ipoib_links(root, netdevs, port.id);
            if (port.ipoib.size() > 1)
                port.pkeys = read_pkeys(root, port.id);
            device.ports.push_back(std::move(port));
        }
        facts.devices.push_back(std::move(device));
    }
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
        if (facts.vantage == Vantage::host)
            device.has_verbs_provider = verbs.devices.contains(device.status.name);
        for (PortFacts& port : device.ports)
            port.mtu = verbs.devices[device.status.name][port.id.number];
    }
}

} // namespace

Facts read_facts(const Root& root, std::span<const Selector> selectors) {
    const Config config = read_config(root);
    const Hardware hardware = read_hardware(root, selectors);
    Facts facts{!root.live() ? Vantage::copy : foreign_environment(root) ? Vantage::container : Vantage::host};
    facts.blind = blind_copy_message(root);
    facts.config_errors = config.errors;
    facts.restart_pending = is_restart_pending(root);
    facts.kernel_release = root.value("/proc/sys/kernel/osrelease");
    facts.openibd_loads = openibd_loads(config, hardware);
    facts.modules = read_module_facts(root, config, hardware);
    facts.addresses = read_link_addresses(root);
    read_devices(root, config, selectors, facts);
    if (facts.vantage != Vantage::container)
        facts.idle_functions = read_idle_functions(root, selectors, hardware, facts.devices);
    if (!facts.devices.empty()) {
        facts.hostname_visible = root.exists("/proc/sys/kernel/hostname") && read_hostname(root);
        if (facts.vantage == Vantage::host)
            facts.watcher_running = is_watcher_running(root);
        facts.memlock = read_memlock(root);
        add_verbs(root, facts);
    }
    return facts;
}

} // namespace rdma_stack
