#include "inspect/fields.h"

#include "base/error.h"

namespace rdma_stack {
namespace {

using Kind = Condition::Kind;
using Value = std::optional<std::string>;

bool allows(const Condition& condition, const GidEntry& entry) {
    switch (condition.kind) {
    case Kind::gid:
        return condition.subnet.holds(entry.gid);
    case Kind::prefix:
        return entry.gid.high == condition.number;
    case Kind::address:
        // Only RoCE makes GIDs of IP addresses.
        return entry.type == "ib" || entry.type == "iwarp" ||
               (entry.type != "roce-v1" && condition.subnet.holds(entry.gid));
    default:
        return true;
    }
}

bool names(const Condition& condition, const GidEntry& entry) {
    if (condition.kind == Kind::word || condition.kind == Kind::netdev)
        return entry.netdev && glob_matches(condition.text, *entry.netdev);
    return condition.kind == Kind::address && condition.subnet.holds(entry.gid);
}

// The GID that a job should use: one that the selector names, RoCE v2 before v1, IPv4 before IPv6 before link-local.
// For an IP address on RoCE, only the v2 GID of that address will do.
std::optional<GidEntry> choose_gid(const std::vector<GidEntry>& gids, const Selector& selector) {
    const auto& conditions = selector.conditions;
    std::optional<GidEntry> best;
    int best_rank = -1;
    for (const GidEntry& entry : gids) {
        if (!std::all_of(conditions.begin(), conditions.end(), [&](const auto& each) { return allows(each, entry); }))
            continue;
        const bool named =
            std::any_of(conditions.begin(), conditions.end(), [&](const auto& each) { return names(each, entry); });
        const int rank = (named ? 8 : 0) + (entry.type == "roce-v2" ? 4 : 0) + (entry.gid.is_link_local() ? 0 : 2) +
                         (entry.gid.is_ipv4() ? 1 : 0);
        if (rank > best_rank) {
            best = entry;
            best_rank = rank;
        }
    }
    return best;
}

// The slot of a partition, as a full member if possible.
std::optional<PkeyEntry> choose_pkey(const std::vector<PkeyEntry>& pkeys, std::uint16_t wanted) {
    std::optional<PkeyEntry> best;
    for (const PkeyEntry& entry : pkeys)
        if (same_partition(entry.pkey, wanted) && (!best || entry.pkey > best->pkey))
            best = entry;
    return best;
}

DeviceStatus device_of(const FoundPort& port) {
    return read_device(port.root, port.netdevs, {port.id.device}, Detail::identity);
}

PortStatus status_of(const FoundPort& port) {
    return read_port(port.root, port.netdevs, port.id, Detail::identity);
}

Value port_guid(const FoundPort& port) {
    return guid_text(read_port_guid(port.root, port.id));
}

std::optional<GidEntry> gid_of(const FoundPort& port) {
    const LinkScope scope(port.root, port.netdevs, port.selector);
    auto gids = read_gids(port.root, port.id);
    std::erase_if(gids, [&](const GidEntry& entry) { return !scope.covers(entry.netdev); });
    return choose_gid(gids, port.selector);
}

// The selector's, else that of the IPoIB link that it names or of the first beneath it, else the default.
std::uint16_t partition_of(const FoundPort& port) {
    for (const Condition& condition : port.selector.conditions)
        if (condition.kind == Kind::pkey)
            return static_cast<std::uint16_t>(condition.number);
    const Strings own = port.netdevs.links_above(port.id);
    for (const std::string& named : named_links(port.root, port.selector))
        for (const std::string& link : port.netdevs.beneath(named))
            if (const auto pkey = contains(own, link) ? read_ipoib_pkey(port.root, link) : std::nullopt)
                return *pkey;
    return 0xffff;
}

Value gid(const FoundPort& port) {
    const auto entry = gid_of(port);
    return entry ? Value(format_gid(entry->gid)) : std::nullopt;
}

Value gid_index(const FoundPort& port) {
    const auto entry = gid_of(port);
    return entry ? Value(cat(entry->index)) : std::nullopt;
}

Value pkey_index(const FoundPort& port) {
    const auto entry = choose_pkey(read_pkeys(port.root, port.id), partition_of(port));
    return entry ? Value(cat(entry->index)) : std::nullopt;
}

Value lid(const FoundPort& port) {
    const auto number = status_of(port).lid;
    return number == 0U ? std::nullopt : text_of(number);
}

Value ip(const FoundPort& port) {
    const LinkScope scope(port.root, port.netdevs, port.selector);
    auto addresses = addresses_of(port.netdevs, port.id, read_link_addresses(port.root));
    std::erase_if(addresses, [&](const LinkAddress& address) { return !scope.covers(address.link); });
    for (const LinkAddress& address : addresses)
        for (const Condition& condition : port.selector.conditions)
            if (names(condition, {.gid = address.subnet.address, .netdev = address.link}))
                return format_address(address.subnet.address);
    return addresses.empty() ? std::nullopt : Value(format_address(addresses[0].subnet.address));
}

constexpr Field fields[] = {
    {"device:port", false, false, [](const FoundPort& port) { return Value(port_name(port.id)); }},
    {"device", false, true, [](const FoundPort& port) { return Value(port.id.device); }},
    {"port", true, false, [](const FoundPort& port) { return Value(cat(port.id.number)); }},
    {"netdev", false, false, [](const FoundPort& port) { return port.netdevs.main_link(port.id); }},
    {"ip", false, false, ip},
    {"guid", false, false, port_guid},
    {"port-guid", false, false, port_guid},
    {"node-guid", false, true, [](const FoundPort& port) { return guid_text(device_of(port).node_guid); }},
    {"gid", false, false, gid},
    {"gid-index", true, false, gid_index},
    {"pkey-index", true, false, pkey_index},
    {"lid", true, false, lid},
    {"state", false, false, [](const FoundPort& port) { return known(state_name(status_of(port).state)); }},
    {"protocol", false, false, [](const FoundPort& port) { return known(protocol_name(status_of(port).protocol)); }},
    {"pci", false, true, [](const FoundPort& port) { return device_of(port).pci_address; }},
    {"numa-node", true, true, [](const FoundPort& port) { return text_of(device_of(port).numa_node); }},
};

Field field_named(std::string_view spelled) {
    const std::string name = join(words(lower(spelled), "_ "), "-");
    std::vector<std::string_view> all;
    for (const Field& field : fields) {
        if (field.name == name)
            return field;
        all.push_back(field.name);
    }
    throw InputError(cat("unknown field ", quote(spelled), suggestion(name, all), "\nFields: ", join(all, " ")));
}

} // namespace

std::vector<Field> parse_fields(std::string_view names) {
    std::vector<Field> parsed;
    for (const std::string_view name : split(names, ','))
        parsed.push_back(field_named(name));
    return parsed;
}

} // namespace rdma_stack
