#include "inspect/fields.h"

#include "base/error.h"
#include "host/net/ethernet_ports.h"
#include "host/pci/data_direct.h"

namespace rdma_stack {
namespace {

using Kind = Condition::Kind;
using Value = std::optional<std::string>;

bool allows(const Condition& condition, const GidEntry& entry) {
    if (condition.is(Kind::gid))
        return condition.subnet.holds(entry.gid);
    if (condition.is(Kind::prefix))
        return entry.gid.high == condition.number;
    // Only RoCE makes GIDs of IP addresses.
    return !condition.is(Kind::address) || entry.type == "ib" || entry.type == "iwarp" ||
           (entry.type != "roce-v1" && condition.subnet.holds(entry.gid));
}

bool names(const Condition& condition, const GidEntry& entry) {
    if (condition.is(Kind::word) || condition.is(Kind::netdev))
        return entry.netdev && glob_matches(condition.text, *entry.netdev);
    return condition.is(Kind::address) && condition.subnet.holds(entry.gid);
}

// The GID that a job should use: one that the selector names, RoCE v2 before v1, IPv4 before IPv6 before link-local.
// For an IP address on RoCE, only the v2 GID of that address will do.
std::optional<GidEntry> choose_gid(const std::vector<GidEntry>& gids, const Selector& selector) {
    const auto& conditions = selector.conditions;
    std::optional<GidEntry> best;
    int best_rank = -1;
    for (const GidEntry& entry : gids) {
        if (!std::ranges::all_of(conditions, [&](const auto& each) { return allows(each, entry); }))
            continue;
        const bool named = std::ranges::any_of(conditions, [&](const auto& each) { return names(each, entry); });
        const int rank = (named ? 8 : 0) + (entry.type == "roce-v2" ? 4 : 0) + (entry.gid.is_link_local() ? 0 : 2) +
                         (entry.gid.is_ipv4() ? 1 : 0);
        if (rank > best_rank) {
            best = entry;
            best_rank = rank;
        }
    }
    return best;
}

// The slot of a partition, as a full member if possible. With none wanted, the default partition, unless the port is
// a full member only of others: two limited members cannot talk to each other.
std::optional<PkeyEntry> choose_pkey(std::vector<PkeyEntry> pkeys, std::optional<std::uint16_t> wanted) {
    std::erase_if(pkeys, [&](PkeyEntry entry) { return wanted && !same_partition(entry.pkey, *wanted); });
    const auto rank = [](PkeyEntry entry) {
        return std::pair(entry.pkey >= full_member_bit, same_partition(entry.pkey, 0xffff));
    };
    const auto best =
        std::max_element(pkeys.begin(), pkeys.end(), [&](PkeyEntry a, PkeyEntry b) { return rank(a) < rank(b); });
    return best == pkeys.end() ? std::nullopt : std::optional(*best);
}

Value port_guid(const FoundPort& port) {
    return guid_text(read_port_guid(port.root, port.id));
}

std::optional<GidEntry> gid_of(const FoundPort& port) {
    const LinkScope scope(port.root, port.netdevs, port.selector);
    auto gids = port.netdevs.own_gids(port.id);
    std::erase_if(gids, [&](const GidEntry& entry) { return !scope.covers(entry.netdev); });
    return choose_gid(gids, port.selector);
}

// The selector's, else that of the IPoIB link that it names or of the first beneath it, else that of the port's own.
std::optional<std::uint16_t> partition_of(const FoundPort& port) {
    if (const Condition* condition = port.selector.find(Kind::pkey))
        return static_cast<std::uint16_t>(condition->number);
    const Strings own = port.netdevs.links_above(port.id);
    Strings links = named_links(port.root, port.selector);
    if (!own.empty())
        links.push_back(own[0]);
    for (const std::string& named : links)
        for (const std::string& link : port.netdevs.beneath(named))
            if (const auto pkey = contains(own, link) ? read_ipoib_pkey(port.root, link) : std::nullopt)
                return pkey;
    return std::nullopt;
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

// Ethernet ports, and those that no subnet manager has reached, read zero.
Value lid(const FoundPort& port) {
    const auto number = read_lid(port.root, port.id, "lid");
    return number == 0U ? std::nullopt : text_of(number);
}

Value ip(const FoundPort& port) {
    const std::vector<LinkAddress> all = read_link_addresses(port.root);
    // An address that was asked for counts even if it is link-local, or known only as a RoCE GID.
    if (const Condition* asked = port.selector.find(Kind::address)) {
        const Strings links = port.netdevs.links_above(port.id);
        for (const LinkAddress& address : all)
            if (contains(links, address.link) && asked->subnet.holds(address.subnet.address))
                return format_address(address.subnet.address);
        for (const GidEntry& entry : read_gids(port.root, port.id))
            if (entry.type.value_or("").starts_with("roce") && asked->subnet.holds(entry.gid))
                return format_address(entry.gid);
    }
    const LinkScope scope(port.root, port.netdevs, port.selector);
    auto addresses = addresses_of(port.netdevs, port.id, all);
    std::erase_if(addresses, [&](const LinkAddress& address) { return !scope.covers(address.link); });
    for (const LinkAddress& address : addresses)
        for (const Condition& condition : port.selector.conditions)
            if (names(condition, {.gid = address.subnet.address, .netdev = address.link}))
                return format_address(address.subnet.address);
    return addresses.empty() ? std::nullopt : Value(format_address(addresses[0].subnet.address));
}

Value distance(const FoundPort& port) {
    const Condition* from = port.selector.find(Kind::gpu);
    if (from == nullptr)
        from = port.selector.find(Kind::near);
    if (from == nullptr)
        throw InputError(cat("a distance needs near= or gpu= in the selector, as in ",
                             quote(port.selector.text + ",near=0000:1b:00.0")));
    const std::string adapter = read_pci_address(port.root, port.id.device).value_or("");
    auto found = from->kind == Kind::gpu ? DataDirect(port.root).distance(from->text, adapter) : std::nullopt;
    if (!found)
        found = PciTree(port.root).distance(from->text, adapter);
    return found ? Value(distance_name(*found)) : std::nullopt;
}

// The first interface that the selector names and that is among these.
Value named_among(const FoundPort& port, const Strings& links) {
    const Strings named = named_links(port.root, port.selector);
    const auto found = std::ranges::find_first_of(named, links);
    return found == named.end() ? std::nullopt : Value(*found);
}

Value netdev(const FoundPort& port) {
    const Strings stand_ins = port.netdevs.stand_in_links(port.id);
    const Value named = stand_ins.empty() ? std::nullopt : named_among(port, stand_ins);
    return named ? named : port.netdevs.main_link(port.id);
}

Value mtu(const FoundPort& port) {
    Value link = named_among(port, port.netdevs.links_above(port.id));
    if (!link)
        link = port.netdevs.main_link(port.id);
    return link ? text_of(read_link_mtu(port.root, *link)) : std::nullopt;
}

Value rate(const FoundPort& port) {
    const auto found = peek_rate(port.root, port.netdevs, port.id);
    return found ? Value(format_gbps(found->gbps)) : std::nullopt;
}

constexpr Field fields[] = {
    {"device:port", false, false, [](const FoundPort& port) { return Value(port_name(port.id)); }},
    {"device", false, true, [](const FoundPort& port) { return Value(port.id.device); }},
    {"port", true, false, [](const FoundPort& port) { return Value(cat(port.id.number)); }},
    {"netdev", false, false, netdev},
    {"ip", false, false, ip},
    {"guid", false, false, port_guid},
    {"port-guid", false, false, port_guid},
    {"node-guid", false, true,
     [](const FoundPort& port) { return guid_text(read_node_guid(port.root, port.id.device)); }},
    {"gid", false, false, gid},
    {"gid-index", true, false, gid_index},
    {"pkey-index", true, false, pkey_index},
    {"lid", true, false, lid},
    {"state", false, false,
     [](const FoundPort& port) { return known(state_name(peek_port_state(port.root, port.netdevs, port.id))); }},
    {"protocol", false, false,
     [](const FoundPort& port) {
         return known(protocol_name(read_protocol(port.root, port.id.device, port.id.number)));
     }},
    {"pci", false, true, [](const FoundPort& port) { return read_pci_address(port.root, port.id.device); }},
    {"numa-node", true, true, [](const FoundPort& port) { return text_of(read_numa_node(port.root, port.id.device)); }},
    {"role", false, false, [](const FoundPort& port) { return Value(role_name(port.netdevs.role_of(port.id))); }},
    {"distance", false, false, distance},
    {"rate", true, false, rate},
    {"firmware", false, true,
     [](const FoundPort& port) { return port.root.value(device_path(port.id.device, "fw_ver")); }},
    {"mtu", true, false, mtu},
};

Field field_named(std::string_view spelled) {
    const std::string name = join(words(lower(spelled), "_ "), "-");
    for (const Field& field : fields)
        if (field.name == name)
            return field;
    const std::vector<std::string_view> all = field_names();
    throw InputError(cat("unknown field ", quote(spelled), suggestion(name, all), "\nFields: ", join(all, " ")));
}

} // namespace

std::vector<std::string_view> field_names() {
    std::vector<std::string_view> names;
    for (const Field& field : fields)
        names.push_back(field.name);
    return names;
}

std::vector<Field> parse_fields(std::string_view names) {
    std::vector<Field> parsed;
    for (const std::string_view name : split(names, ','))
        parsed.push_back(field_named(name));
    return parsed;
}

} // namespace rdma_stack
