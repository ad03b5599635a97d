#include "cli/status_output.h"

#include "cli/output.h"
#include "host/rdma/cards.h"
#include "host/rdma/hidden_devices.h"

namespace rdma_stack {
namespace {

using Value = std::optional<std::string>;

constexpr std::size_t table_width = 100;
constexpr std::size_t narrowest_description = 15;
constexpr std::size_t label_width = 21;

const char* membership(const PkeyEntry& entry) {
    return (entry.pkey & full_member_bit) != 0 ? "full" : "limited";
}

Colour state_colour(PortState state) {
    return is_active(state) ? Colour::green : state == PortState::down ? Colour::red : Colour::yellow;
}

// The host is at the start of a description and the device at its end.
std::string without_middle(const std::string& text, std::size_t room) {
    if (text.size() <= room)
        return text;
    const std::size_t kept = room - 3;
    return cat(text.substr(0, kept - kept / 2), "...", text.substr(text.size() - kept / 2));
}

void fit_last_column(std::vector<Row>& rows) {
    std::size_t used = 0;
    for (std::size_t column = 0; column + 1 < rows[0].size(); ++column) {
        std::size_t width = 0;
        for (const Row& row : rows)
            width = std::max(width, printable(row[column].text).size());
        used += width + 2;
    }
    const std::size_t room = table_width - std::min(used, table_width - narrowest_description);
    for (Row& row : rows)
        row.back().text = without_middle(printable(row.back().text), room);
}

Cell state_of(const AbsentPort& port) {
    return port.is_missing ? Cell("missing", Colour::red) : Cell("elsewhere");
}

Row port_row(const PortStatus& port) {
    const std::string_view kind = port.role == Role::data ? protocol_name(port.protocol) : role_name(port.role);
    return {port.is_uplink ? port.id.device : port_name(port.id),
            {known(state_name(port.state)).value_or("-"), state_colour(port.state)},
            port.rate && port.state != PortState::down ? format_gbps(port.rate->gbps) + " Gb/s" : "-",
            known(port.is_uplink ? "uplink" : kind).value_or("-"),
            port.netdev.value_or("-")};
}

// Up to the interface. The ports that no job can use share a row.
std::vector<Row> rows_of(const DeviceStatus& device) {
    const std::string link = device.links.empty() ? "-" : device.links[0];
    if (device.ports.empty() && device.uplinks.empty())
        return {{device.name, "-", "-", "-", link}};
    std::vector<Row> rows;
    std::ranges::transform(device.uplinks, std::back_inserter(rows), port_row);
    std::vector<const PortStatus*> others;
    for (const PortStatus& port : device.ports) {
        if (port.role == Role::data)
            rows.push_back(port_row(port));
        else
            others.push_back(&port);
    }
    const auto active = std::ranges::count_if(others, [](const PortStatus* port) { return is_active(port->state); });
    if (others.size() == 1)
        rows.push_back(port_row(*others[0]));
    else if (!others.empty())
        rows.push_back(
            {device.name, cat(active, '/', others.size(), " up"), "-", cat(role_name(others[0]->role)), link});
    return rows;
}

void print_field(std::size_t indent, std::string_view label, const Value& value) {
    print_line(std::string(indent, ' '), label, std::string(label_width - indent - label.size(), ' '),
               printable(value.value_or("-")));
}

Value rate_details(const PortStatus& port) {
    if (!port.rate || port.state == PortState::down)
        return std::nullopt;
    if (!port.rate->lanes || !port.is_managed())
        return cat(format_gbps(port.rate->gbps), " Gb/s");
    return cat(format_gbps(port.rate->gbps), " Gb/s (", trim(cat(*port.rate->lanes, "X ", port.rate->speed)), ')');
}

std::string counter_details(const Trend& trend) {
    const bool is_known = trend.rise.certain == trend.rise.possible && trend.watched >= 60;
    return cat(trend.counter.name, ' ', trend.counter.value.value_or(0), trend.counter.saturated ? ", saturated" : "",
               is_known ? cat(" (+", trend.rise.certain, " in the last ", format_span(trend.watched / 60 * 60), ')')
                        : "");
}

void print_port_details(const PortStatus& port) {
    const auto field = [](std::string_view label, const Value& value) { print_field(4, label, value); };
    print_line("  Port ", port.id.number);
    field("Role", cat(role_name(port.role)));
    for (const Membership& member : port.groups)
        field("Group", cat(member.group, ", entry ", member.entry));
    field("State", known(state_name(port.state)));
    field("Physical state", known(state_name(port.physical)));
    field("Rate", rate_details(port));
    field("Protocol", known(protocol_name(port.protocol)));
    field("Interface", port.netdev);
    if (port.ipoib_mode)
        field("IPoIB", cat(*port.ipoib_mode, " mode, MTU ", text_of(port.ipoib_mtu).value_or("-")));
    if (port.ethernet_mtu)
        field("Ethernet MTU", text_of(port.ethernet_mtu));
    field("Port GUID", guid_text(port.guid));
    if (port.link_layer != "Ethernet") {
        field("LID", text_of(port.lid));
        field("SM LID", text_of(port.sm_lid));
    }
    field("Active MTU", port.mtu.active ? Value(cat(*port.mtu.active, " (the largest UD message)")) : std::nullopt);
    for (const GidEntry& entry : port.gids)
        field(cat("GID ", entry.index),
              cat(format_gid(entry.gid), "  ", entry.type.value_or("-"), entry.netdev ? "  " + *entry.netdev : "",
                  entry.gid.is_ipv4() ? "  " + format_address(entry.gid) : ""));
    for (const PkeyEntry& entry : port.pkeys)
        field(cat("P_Key ", entry.index), cat(format_pkey(entry.pkey), "  ", membership(entry), " member"));
    for (const Trend& trend : port.counters)
        if (trend.counter.value.value_or(0) != 0)
            field("Counter", counter_details(trend));
}

void print_uplink_details(const PortStatus& uplink) {
    print_line("  Uplink ", printable(uplink.netdev.value_or("-")));
    for (const Membership& member : uplink.groups)
        print_field(4, "Group", cat(member.group, ", entry ", member.entry));
    print_field(4, "State", known(state_name(uplink.state)));
    print_field(4, "Rate", rate_details(uplink));
}

Json port_json(const PortStatus& port) {
    Json gids = Json::array();
    for (const GidEntry& entry : port.gids)
        gids.push(Json::object(
            {{"index", entry.index}, {"gid", format_gid(entry.gid)}, {"type", entry.type}, {"netdev", entry.netdev}}));
    Json pkeys = Json::array();
    for (const PkeyEntry& entry : port.pkeys)
        pkeys.push(Json::object(
            {{"index", entry.index}, {"pkey", format_pkey(entry.pkey)}, {"membership", membership(entry)}}));
    Json counters = Json::object();
    for (const Trend& trend : port.counters)
        counters.set(trend.counter.name.c_str(), trend.counter.value);
    const Rate rate = port.rate.value_or(Rate());
    return Json::object({{"number", port.id.number},
                         {"role", role_name(port.role)},
                         {"groups", group_names(port)},
                         {"state", known(state_name(port.state))},
                         {"physical_state", known(state_name(port.physical))},
                         {"link_layer", port.link_layer},
                         {"protocol", known(protocol_name(port.protocol))},
                         {"rate_gbps", port.rate ? Json(rate.gbps) : Json()},
                         {"width", rate.lanes},
                         {"speed", known(rate.speed)},
                         {"netdev", port.netdev},
                         {"ipoib_mode", port.ipoib_mode},
                         {"ipoib_mtu", port.ipoib_mtu},
                         {"port_guid", guid_text(port.guid)},
                         {"lid", port.lid},
                         {"sm_lid", port.sm_lid},
                         {"active_mtu", port.mtu.active},
                         {"max_mtu", port.mtu.most},
                         {"gids", gids},
                         {"pkeys", pkeys},
                         {"counters", port.role == Role::data ? counters : Json()}});
}

Json device_json(const DeviceStatus& device, Cards& cards) {
    Json ports = Json::array();
    for (const PortStatus& port : device.ports)
        ports.push(port_json(port));
    const auto& pcie = device.pcie;
    return Json::object({{"name", device.name},
                         {"description", device.description.text},
                         {"description_reason", known(reason_name(device.description.reason))},
                         {"wanted_description", device.description.wanted},
                         {"node_guid", guid_text(device.node_guid)},
                         {"system_image_guid", guid_text(device.system_image_guid)},
                         {"driver", device.driver},
                         {"driver_version", cards.driver_version(device.name)},
                         {"firmware", device.firmware},
                         {"board_id", device.board_id},
                         {"serial_number", cards.serial_number(device.name)},
                         {"pci_address", device.pci_address},
                         {"parent_pci_address", device.parent},
                         {"numa_node", device.numa_node},
                         {"pcie_speed_gts", pcie ? Json(pcie->now.speed) : Json()},
                         {"pcie_width", pcie ? Json(pcie->now.lanes) : Json()},
                         {"pcie_max_speed_gts", pcie ? Json(pcie->card.speed) : Json()},
                         {"pcie_max_width", pcie ? Json(pcie->card.lanes) : Json()},
                         {"netdevs", device.links},
                         {"ports", ports}});
}

Json group_json(const GroupPorts& group) {
    Json entries = Json::array();
    for (const GroupEntry& entry : group.entries) {
        Json ports = Json::array();
        for (const PortId& port : entry.ports)
            ports.push(Json::object({{"device", port.device}, {"port", port.number}}));
        Json uplinks = Json::array();
        for (const Uplink& uplink : entry.uplinks)
            uplinks.push(Json::object({{"device", uplink.device}, {"netdev", uplink.link}}));
        entries.push(Json::object(
            {{"selector", entry.text}, {"ports", ports}, {"uplinks", uplinks}, {"elsewhere", entry.elsewhere}}));
    }
    return Json::object({{"name", group.group->name}, {"entries", entries}});
}

} // namespace

void print_status_table(const std::vector<DeviceStatus>& devices, const std::vector<AbsentPort>& absent) {
    std::vector<Row> rows(1);
    for (const char* heading : {"PORT", "STATE", "RATE", "PROTOCOL", "NETDEV", "NAMING", "DESCRIPTION"})
        rows[0].emplace_back(heading, Colour::bold);
    for (const DeviceStatus& device : devices) {
        for (Row& row : rows_of(device)) {
            row.emplace_back(known(reason_name(device.description.reason)).value_or("-"));
            row.emplace_back(device.description.text.value_or("-"));
            rows.push_back(std::move(row));
        }
    }
    for (const AbsentPort& port : absent)
        rows.push_back({port.name, state_of(port), "-", "-", "-", "-", port.place});
    fit_last_column(rows);
    print_table(rows);
}

void print_status_details(const std::vector<DeviceStatus>& devices, const std::vector<AbsentPort>& absent,
                          const std::optional<std::string>& namespace_mode) {
    const auto field = [](std::string_view label, const Value& value) { print_field(2, label, value); };
    for (const DeviceStatus& device : devices) {
        const Description& description = device.description;
        print_line(&device == devices.data() ? "" : "\n", coloured(Colour::bold, printable(device.name)));
        field("Description", description.text ? Value(quote(*description.text)) : std::nullopt);
        field("Naming", description.error.empty() ? cat(reason_text(description.reason)) : description.error);
        if (description.wanted && description.wanted != description.text)
            field("Wanted", quote(*description.wanted));
        field("Node GUID", guid_text(device.node_guid));
        field("System image GUID", guid_text(device.system_image_guid));
        field("Driver", device.driver);
        field("Firmware", device.firmware);
        field("Board", device.board_id);
        field("PCI address", device.pci_address);
        if (device.parent)
            field("Parent function", device.parent);
        field("Namespace mode", namespace_mode);
        field("NUMA node", text_of(device.numa_node));
        if (device.pcie)
            field("PCIe link", cat(format_pcie(device.pcie->now), "; at most ", format_pcie(device.pcie->card)));
        if (!device.links.empty())
            field("Interfaces", join(device.links, " "));
        for (const FoundSetting& setting : device.settings)
            field(setting.key, cat(setting.value, " on ", setting.place));
        for (const PortStatus& port : device.ports)
            print_port_details(port);
        for (const PortStatus& uplink : device.uplinks)
            print_uplink_details(uplink);
    }
    for (const AbsentPort& port : absent) {
        print_line(devices.empty() && &port == absent.data() ? "" : "\n", coloured(Colour::bold, printable(port.name)));
        field("State", state_of(port).text);
        field("Declared in", port.place);
    }
}

void print_status_json(const Root& root, const std::vector<DeviceStatus>& devices,
                       const std::vector<GroupPorts>& groups, bool restart_pending) {
    Cards cards(root);
    Json list = Json::array();
    for (const DeviceStatus& device : devices)
        list.push(device_json(device, cards));
    Json declared = Json::array();
    for (const GroupPorts& group : groups)
        declared.push(group_json(group));
    print_json(json_result()
                   .set("hostname", root.value("/proc/sys/kernel/hostname"))
                   .set("kernel_release", root.value("/proc/sys/kernel/osrelease"))
                   .set("restart_pending", restart_pending)
                   .set("namespace_mode", read_namespace_mode(root))
                   .set("devices", list)
                   .set("groups", declared));
}

} // namespace rdma_stack
