#include "inspect/inventory.h"

#include "host/net/ethernet_ports.h"
#include "host/system/restart_files.h"
#include "host/system/sos_report.h"

namespace rdma_stack {
namespace {

constexpr const char* parent_advice =
    "Check the port of its physical function, and its link policy in ip link show PF.";

Explanation explain_down(const PortStatus& port) {
    const std::string link = port.dead_link.value_or(port.netdev.value_or("its network interface"));
    if (!port.is_managed() && port.protocol != Protocol::unknown)
        return {cat("is down: ", link, " is down or has no carrier"),
                cat("Bring ", link, " up",
                    port.virtual_function ? cat(". ", parent_advice) : ", and check the cable and the switch port.")};
    // Inside a virtual machine, only this tells a virtual function.
    if (port.physical == PhysicalState::link_up)
        return {"is down, though the physical link is up, as with a virtual function that is not set up",
                "On its host, set its link policy with ip link set PF vf N state auto, and give it a node_guid and a "
                "port_guid. The subnet manager must have virtualization on."};
    if (port.virtual_function)
        return {"is down, and is a virtual function", parent_advice};
    switch (port.physical) {
    case PhysicalState::polling:
    case PhysicalState::sleep:
        return {cat("is down (", state_name(port.physical), "): nothing answers on the cable"),
                "Check that a cable is seated at both ends, and that the switch port is enabled."};
    case PhysicalState::disabled:
        return {"is down (disabled): the port is switched off, or has no cable that it accepts",
                "Check the cable, then enable the port with ibportstate."};
    case PhysicalState::training:
    case PhysicalState::error_recovery:
        return {cat("is down (", state_name(port.physical), "): there is a peer, but the link does not hold"),
                "Reseat or replace the cable, and check that both ends allow a common speed."};
    default:
        return {"is down", "Check the cable and the switch port."};
    }
}

std::optional<std::string> read_parent(const Root& root, const DeviceStatus& device) {
    if (const auto physical = root.link_name(device_path(device.name, "device/physfn")))
        return parse_pci_address(*physical);
    return is_virtual_function(root, device.name) ? device.pci_address : std::nullopt;
}

} // namespace

PortStatus read_port(const Root& root, Netdevs& netdevs, const PortId& id, Detail detail) {
    const auto value = [&](std::string_view file) { return root.value(port_path(id.device, id.number, file)); };
    PortStatus port{id,
                    peek_port_state(root, netdevs, id),
                    read_protocol(root, id.device, id.number),
                    std::nullopt,
                    netdevs.main_link(id),
                    netdevs.role_of(id)};
    if (!is_active(port.state) && port.role == Role::data) {
        port.dead_link = read_dead_link(root, netdevs, id);
        port.virtual_function = is_virtual_function(root, id.device);
    }
    if (detail == Detail::state)
        return port;
    // The table of status only counts the ports of a switchdev device.
    if (detail != Detail::row || !netdevs.is_switchdev(id.device))
        port.rate = read_true_rate(root, netdevs, id);
    if (detail == Detail::row)
        return port;
    port.physical = read_physical_state(root, id);
    port.link_layer = value("link_layer");
    if (port.link_layer == "Unknown")
        port.link_layer.reset();
    port.guid = read_port_guid(root, id);
    port.lid = read_lid(root, id, "lid");
    port.sm_lid = read_lid(root, id, "sm_lid");
    if (detail == Detail::tables) {
        port.gids = read_gids(root, id);
        port.pkeys = read_pkeys(root, id);
        if (port.netdev && is_ipoib(root, *port.netdev)) {
            port.ipoib_mode = root.value(netdev_path(*port.netdev, "mode"));
            port.ipoib_mtu = read_link_mtu(root, *port.netdev);
        }
    }
    return port;
}

PortStatus read_uplink(const Root& root, const Uplink& uplink) {
    return {.id = {uplink.device},
            .state = read_uplink_state(root, uplink),
            .protocol = Protocol::roce,
            .rate = read_uplink_rate(root, uplink),
            .netdev = uplink.link,
            .role = Role::representor,
            .is_uplink = true};
}

DeviceStatus read_device(const Root& root, Netdevs& netdevs, const SelectedDevice& selected, Detail detail) {
    const auto value = [&](std::string_view file) { return root.value(device_path(selected.name, file)); };
    DeviceStatus device{selected.name};
    for (const int number : selected.ports)
        device.ports.push_back(read_port(root, netdevs, {device.name, number}, detail));
    if (device.ports.empty() || device.ports[0].role == Role::representor)
        device.links = netdevs.device_links(device.name);
    if (detail == Detail::row)
        return device;
    device.node_guid = read_node_guid(root, device.name);
    device.system_image_guid = parse_guid(value("sys_image_guid").value_or(""));
    device.driver = read_driver(root, device.name);
    device.firmware = value("fw_ver");
    device.board_id = value("board_id");
    device.pci_address = read_pci_address(root, device.name);
    device.parent = read_parent(root, device);
    device.numa_node = read_numa_node(root, device.name);
    device.pcie = read_pcie_status(root, function_directory(root, device.name));
    return device;
}

std::vector<DeviceStatus> read_inventory(const Root& root, Netdevs& netdevs, const Config& config,
                                         const std::vector<SelectedDevice>& selected, Detail detail) {
    std::map<std::string, Description> descriptions;
    for (const Description& description : read_descriptions(root, config))
        descriptions[description.device] = description;
    std::vector<DeviceStatus> devices;
    Strings names;
    for (const SelectedDevice& each : selected) {
        devices.push_back(read_device(root, netdevs, each, detail));
        devices.back().description = descriptions[each.name];
        names.push_back(each.name);
    }
    if (detail == Detail::tables && !devices.empty()) {
        VerbsView verbs = read_verbs(root, names);
        for (DeviceStatus& device : devices)
            for (PortStatus& port : device.ports)
                port.mtu = verbs.devices[device.name][port.id.number];
    }
    return devices;
}

std::string membership_name(const Membership& member) {
    return cat("group ", member.group, ", entry ", member.entry, " (", member.selector, ')');
}

PortStatus* add_uplink(const Root& root, std::vector<DeviceStatus>& devices, const Uplink& uplink) {
    const auto device = std::ranges::find(devices, uplink.device, &DeviceStatus::name);
    if (device == devices.end())
        return nullptr;
    for (PortStatus& known : device->uplinks)
        if (known.netdev == uplink.link)
            return &known;
    return &device->uplinks.emplace_back(read_uplink(root, uplink));
}

void add_memberships(const Root& root, std::vector<DeviceStatus>& devices, const std::vector<GroupPorts>& groups) {
    std::map<std::string, std::vector<Membership>> by_port;
    for (const auto& [group, entries] : groups) {
        for (std::size_t index = 0; index < entries.size(); ++index) {
            const Membership member{group->name, index, entries[index].text};
            for (const PortId& port : entries[index].ports)
                by_port[port_name(port)].push_back(member);
            for (const Uplink& uplink : entries[index].uplinks)
                if (PortStatus* status = add_uplink(root, devices, uplink))
                    status->groups.push_back(member);
        }
    }
    for (DeviceStatus& device : devices)
        for (PortStatus& port : device.ports)
            port.groups = by_port[port_name(port.id)];
}

Strings group_names(const PortStatus& port) {
    Strings names;
    for (const Membership& member : port.groups)
        if (!contains(names, member.group))
            names.push_back(member.group);
    return names;
}

std::optional<std::string> guid_text(const std::optional<std::uint64_t>& guid) {
    return guid && *guid != 0 ? std::optional(format_guid(*guid)) : std::nullopt;
}

std::vector<LinkAddress> addresses_of(Netdevs& netdevs, const PortId& port, const std::vector<LinkAddress>& all) {
    std::vector<LinkAddress> found;
    if (all.empty())
        return found;
    for (const std::string& link : netdevs.links_above(port))
        for (const LinkAddress& address : all)
            if (address.link == link && !address.subnet.address.is_link_local())
                found.push_back(address);
    return found;
}

LinkScope::LinkScope(const Root& root, Netdevs& netdevs, const Selector& selector) {
    const Strings named = named_links(root, selector);
    links_ = named;
    for (const std::string& link : named)
        for (std::string& upper : netdevs.above(link))
            if (!contains(links_, upper))
                links_.push_back(std::move(upper));
}

bool is_restart_pending(const Root& root) {
    // A sos report lists the journal, but leaves it out.
    const bool has_journal = root.exists(restart_journal_path) ||
                             read_saved_inodes(root, run_directory).contains(cat(base_name(restart_journal_path)));
    return has_journal && Lock::holder(root, restart_lock_path) != Lock::Holder::other_process;
}

Explanation explain_inactive(const PortStatus& port) {
    if (port.state == PortState::down)
        return explain_down(port);
    if (port.state == PortState::unknown)
        return {"has no readable state", "Look for errors from its driver in dmesg."};
    if (port.state == PortState::armed)
        return {"is in ARMED: a subnet manager began to configure it, and has not finished",
                "Look for errors about this port in the subnet manager's log."};
    if (port.virtual_function)
        return {"is in INIT: no subnet manager has configured this virtual function",
                "Give it a node_guid and a port_guid with ip link set PF vf N. A subnet manager must run, with "
                "virtualization on."};
    return {"is in INIT: the link is up, but no subnet manager has configured it",
            cat("Start a subnet manager (", port.protocol == Protocol::opa ? "opafm" : "opensm",
                ", or the one in a switch). If one runs, read its log.")};
}

} // namespace rdma_stack
