#include "host/rdma/ports.h"

namespace rdma_stack {
namespace {

std::optional<std::string> port_value(const Root& root, const PortId& port, std::string_view file) {
    return root.value(port_path(port.device, port.number, file));
}

// "4: ACTIVE". The words have changed between kernels, the numbers have not.
template <class State>
State read_state(const Root& root, const PortId& port, std::string_view file, State last) {
    const std::string text = port_value(root, port, file).value_or("");
    const int number = parse_number<int>(split(text, ':')[0]).value_or(0);
    return number > 0 && number <= static_cast<int>(last) ? static_cast<State>(number) : State::unknown;
}

std::vector<int> table_slots(const Root& root, const PortId& port, std::string_view table) {
    std::vector<int> slots;
    for (const DirectoryEntry& entry : root.entries(port_path(port.device, port.number, table)))
        if (const auto index = parse_number<int>(entry.name))
            slots.push_back(*index);
    std::ranges::sort(slots);
    return slots;
}

std::optional<std::string> read_gid_type(const Root& root, const PortId& port, int index, Protocol protocol) {
    if (protocol == Protocol::infiniband || protocol == Protocol::opa)
        return "ib";
    if (protocol == Protocol::iwarp)
        return "iwarp";
    const auto type = port_value(root, port, cat("gid_attrs/types/", index));
    if (type == "RoCE v2")
        return "roce-v2";
    if (type == "IB/RoCE v1" && protocol == Protocol::roce)
        return "roce-v1";
    return std::nullopt;
}

} // namespace

std::string port_name(const PortId& port) {
    return cat(port.device, ':', port.number);
}

std::string_view state_name(PortState state) {
    constexpr std::string_view names[] = {"unknown", "down", "init", "armed", "active", "active_defer"};
    return names[static_cast<int>(state)];
}

std::string_view state_name(PhysicalState state) {
    constexpr std::string_view names[] = {"unknown",  "sleep",   "polling",        "disabled",
                                          "training", "link_up", "error_recovery", "phy_test"};
    return names[static_cast<int>(state)];
}

bool is_active(PortState state) {
    return state == PortState::active || state == PortState::active_defer;
}

std::string format_pkey(std::uint16_t pkey) {
    return "0x" + hex(pkey, 4);
}

bool same_partition(std::uint16_t one, std::uint16_t other) {
    return (one | full_member_bit) == (other | full_member_bit);
}

std::optional<Rate> read_rate(const Root& root, const PortId& port) {
    // "100 Gb/sec (4X EDR)", "2.5 Gb/sec (1X SDR)", "10 Gb/sec (4X)"
    const std::string text = port_value(root, port, "rate").value_or("");
    const auto fields = words(text, " ()");
    const auto gbps = parse_decimal(fields.size() >= 2 && fields[1] == "Gb/sec" ? fields[0] : "");
    if (!gbps || *gbps == 0)
        return std::nullopt;
    Rate rate{*gbps};
    if (fields.size() >= 3 && fields[2].ends_with('X'))
        if (const int lanes = parse_number<std::uint8_t>(fields[2].substr(0, fields[2].size() - 1)).value_or(0))
            rate.lanes = lanes;
    if (fields.size() >= 4)
        rate.speed = fields[3];
    else if (rate.lanes && rate.gbps == *rate.lanes * 2.5)
        rate.speed = "SDR"; // which older kernels do not spell out
    return rate;
}

std::string format_gbps(double gbps) {
    const auto tenths = static_cast<int>(gbps * 100 + 5) / 10;
    return tenths % 10 == 0 ? cat(tenths / 10) : cat(tenths / 10, '.', tenths % 10);
}

bool is_ethernet(const Root& root, const PortId& port) {
    return port_value(root, port, "link_layer") == "Ethernet";
}

PortState read_port_state(const Root& root, const PortId& port) {
    return read_state(root, port, "state", PortState::active_defer);
}

PhysicalState read_physical_state(const Root& root, const PortId& port) {
    return read_state(root, port, "phys_state", PhysicalState::phy_test);
}

std::optional<std::uint64_t> read_port_guid(const Root& root, const PortId& port) {
    const auto gid = parse_address(port_value(root, port, "gids/0").value_or(""));
    return gid ? std::optional(gid->low) : std::nullopt;
}

std::optional<std::uint32_t> read_lid(const Root& root, const PortId& port, std::string_view file) {
    const auto lid = parse_hex(port_value(root, port, file).value_or(""));
    // irdma makes one up.
    if (lid.value_or(0) != 0 && is_ethernet(root, port))
        return 0;
    constexpr std::uint32_t permissive[] = {0xffff, 0xffffffff};
    return contains(permissive, lid) ? std::nullopt : lid;
}

std::optional<bool> has_gid(const Root& root, const PortId& port, bool routable) {
    std::optional<bool> found;
    for (const int index : table_slots(root, port, "gids")) {
        if (const auto gid = parse_address(port_value(root, port, cat("gids/", index)).value_or("")))
            found = gid->low != 0 && !(routable && gid->is_link_local());
        if (found.value_or(false))
            break;
    }
    return found;
}

std::vector<GidEntry> read_gids(const Root& root, const PortId& port) {
    const Protocol protocol = read_protocol(root, port.device, port.number);
    std::vector<GidEntry> gids;
    for (const int index : table_slots(root, port, "gids")) {
        const auto gid = parse_address(port_value(root, port, cat("gids/", index)).value_or(""));
        // An unused slot reads as zeros, or on InfiniBand as the bare subnet prefix. An iWARP GID is a padded MAC.
        if (gid && (gid->low != 0 || (protocol == Protocol::iwarp && gid->high != 0 && !gid->is_link_local())))
            gids.push_back({index, *gid, read_gid_type(root, port, index, protocol),
                            port_value(root, port, cat("gid_attrs/ndevs/", index))});
    }
    return gids;
}

std::vector<PkeyEntry> read_pkeys(const Root& root, const PortId& port) {
    std::vector<PkeyEntry> pkeys;
    for (const int index : table_slots(root, port, "pkeys")) {
        const auto pkey = parse_hex(port_value(root, port, cat("pkeys/", index)).value_or("")).value_or(0);
        if (pkey <= 0xffff && !same_partition(static_cast<std::uint16_t>(pkey), 0))
            pkeys.push_back({index, static_cast<std::uint16_t>(pkey)});
    }
    return pkeys;
}

} // namespace rdma_stack
