#include "host/net/netdevs.h"

namespace rdma_stack {
namespace {

void add_once(Strings& links, std::string_view link) {
    if (!contains(links, link))
        links.emplace_back(link);
}

template <class Map>
Strings values_at(const Map& map, const typename Map::key_type& key) {
    Strings values;
    for (auto [entry, end] = map.equal_range(key); entry != end; ++entry)
        values.push_back(entry->second);
    return values;
}

// The kernel keeps a link named lower_X or upper_X for each neighbour, except between IPoIB parents and children.
Strings neighbours(const Root& root, const std::string& link, std::string_view prefix) {
    Strings found;
    for (const DirectoryEntry& entry : root.entries(netdev_path(link, "")))
        if (entry.name.starts_with(prefix))
            found.push_back(entry.name.substr(prefix.size()));
    std::ranges::sort(found, natural_less);
    return found;
}

// Before Linux 4.20 IPoIB set only dev_id. Newer kernels log a complaint if it is read where dev_port is not zero.
int port_of_link(const Root& root, const std::string& link) {
    int index = parse_number<std::uint16_t>(root.value(netdev_path(link, "dev_port")).value_or("")).value_or(0);
    if (index == 0)
        index = static_cast<std::uint16_t>(parse_hex(root.value(netdev_path(link, "dev_id")).value_or("")).value_or(0));
    return index + 1;
}

// An IPoIB address has 20 bytes, and ends in the port's GUID.
std::uint64_t guid_of_link(const Root& root, const std::string& link) {
    const std::string address = root.value(netdev_path(link, "address")).value_or("");
    return address.size() == 59 ? parse_guid(address.substr(36)).value_or(0) : 0;
}

// A child made through netlink has no "parent" file, only an iflink that is not its own index.
bool is_ipoib_child(const Root& root, const std::string& link) {
    if (!is_ipoib(root, link))
        return false;
    const auto parent_index = root.value(netdev_path(link, "iflink"));
    const auto own_index = root.value(netdev_path(link, "ifindex"));
    return (parent_index && own_index && parent_index != own_index) || root.exists(netdev_path(link, "parent"));
}

} // namespace

Strings list_netdevs(const Root& root) {
    Strings links = root.list(netdevs_directory);
    std::erase(links, "bonding_masters");
    return links;
}

std::string netdev_path(std::string_view link, std::string_view file) {
    return cat(netdevs_directory, '/', link, '/', file);
}

bool is_ipoib(const Root& root, std::string_view link) {
    return root.value(netdev_path(link, "type")) == "32";
}

bool is_bond(const Root& root, std::string_view link) {
    return root.exists(netdev_path(link, "bonding"));
}

std::optional<std::uint16_t> read_ipoib_pkey(const Root& root, std::string_view link) {
    if (!is_ipoib(root, link) || is_bond(root, link))
        return std::nullopt;
    auto pkey = parse_hex(root.value(netdev_path(link, "pkey")).value_or(""));
    // A child made through netlink has no pkey file. Bytes 8 and 9 of its broadcast address are the P_Key.
    if (const std::string address = root.value(netdev_path(link, "broadcast")).value_or("");
        !pkey && address.size() == 59)
        pkey = parse_hex(address.substr(24, 2) + address.substr(27, 2));
    return pkey && *pkey <= 0xffff ? std::optional(static_cast<std::uint16_t>(*pkey)) : std::nullopt;
}

const Netdevs::IpoibIndex& Netdevs::ipoib() {
    if (ipoib_)
        return *ipoib_;
    IpoibIndex& index = ipoib_.emplace();
    std::map<std::string, std::string> names_by_index;
    Strings children;
    for (const std::string& link : list_netdevs(root_)) {
        if (!is_ipoib(root_, link) || is_bond(root_, link))
            continue;
        if (is_ipoib_child(root_, link)) {
            children.push_back(link);
            continue;
        }
        if (const auto own_index = root_.value(netdev_path(link, "ifindex")))
            names_by_index[*own_index] = link;
        if (const auto hardware = root_.link_name(netdev_path(link, "device")))
            index.parents_by_hardware.emplace(*hardware, link);
        if (const std::uint64_t guid = guid_of_link(root_, link))
            index.parents_by_guid.emplace(guid, link);
    }
    for (const std::string& child : children) {
        std::string parent = names_by_index[root_.value(netdev_path(child, "iflink")).value_or("")];
        if (parent.empty())
            parent = root_.value(netdev_path(child, "parent")).value_or("");
        if (!parent.empty()) {
            index.parent_by_child.emplace(child, parent);
            index.children_by_parent.emplace(parent, child);
        }
    }
    return index;
}

Strings Netdevs::lowers(const std::string& link) {
    Strings found = neighbours(root_, link, "lower_");
    // A support bundle may have this file and lack the links.
    const std::string members = root_.value(netdev_path(link, "bonding/slaves")).value_or("");
    for (const std::string_view member : words(members))
        add_once(found, member);
    if (is_ipoib(root_, link))
        for (const std::string& parent : values_at(ipoib().parent_by_child, link))
            add_once(found, parent);
    return found;
}

Strings Netdevs::uppers(const std::string& link) {
    Strings found = neighbours(root_, link, "upper_");
    if (const auto master = root_.link_name(netdev_path(link, "master")))
        add_once(found, *master);
    if (is_ipoib(root_, link))
        for (const std::string& child : values_at(ipoib().children_by_parent, link))
            add_once(found, child);
    return found;
}

Strings Netdevs::walk(Strings links, Strings (Netdevs::*step)(const std::string&)) {
    for (std::size_t i = 0; i < links.size(); ++i) // NOLINT(modernize-loop-convert): it grows
        for (const std::string& next : (this->*step)(links[i]))
            add_once(links, next);
    return links;
}

Strings Netdevs::beneath(const std::string& link) {
    return walk({link}, &Netdevs::lowers);
}

Strings Netdevs::above(const std::string& link) {
    return walk({link}, &Netdevs::uppers);
}

// GID 0 of an Ethernet port belongs to its own link. Soft RoCE also names it in "parent".
std::optional<std::string> Netdevs::named_link(const PortId& port) const {
    const auto link = root_.value(port_path(port.device, port.number, "gid_attrs/ndevs/0"));
    return link ? link : root_.value(device_path(port.device, "parent"));
}

Strings Netdevs::hardware_links(const PortId& port) {
    Strings links = root_.list(device_path(port.device, "device/net"));
    const bool scan = links.empty() && root_.value(port_path(port.device, port.number, "link_layer")) != "Ethernet";
    if (scan)
        links =
            values_at(ipoib().parents_by_hardware, root_.link_name(device_path(port.device, "device")).value_or(""));
    // With a function for each port, some drivers count dev_port across the card.
    const bool several_ports = !links.empty() && list_ports(root_, port.device).size() > 1;
    std::erase_if(links, [&](const std::string& link) {
        return (several_ports && port_of_link(root_, link) != port.number) ||
               (links.size() > 1 && is_ipoib_child(root_, link));
    });
    if (scan && links.empty() && !ipoib().parents_by_guid.empty())
        return values_at(ipoib().parents_by_guid, read_port_guid(root_, port).value_or(0));
    return links;
}

std::optional<std::string> Netdevs::main_link(const PortId& port) {
    if (auto link = named_link(port))
        return link;
    const Strings links = hardware_links(port);
    return links.empty() ? std::nullopt : std::optional(links.front());
}

Strings Netdevs::links_of(const PortId& port) {
    Strings links;
    if (const auto link = named_link(port)) {
        links.push_back(*link);
        // One device serves all members, though it sits on the PCI function of the first.
        if (is_bond(root_, *link))
            for (const std::string& member : lowers(*link))
                add_once(links, member);
    }
    for (const std::string& link : hardware_links(port))
        add_once(links, link);
    return links;
}

Strings Netdevs::links_above(const PortId& port) {
    return walk(links_of(port), &Netdevs::uppers);
}

std::vector<PortId> Netdevs::ports_beneath(const std::string& link) {
    const Strings below = beneath(link);
    std::vector<PortId> ports;
    for (const std::string& device : list_devices(root_)) {
        for (const int number : list_ports(root_, device)) {
            const Strings own = links_of({device, number});
            if (std::ranges::find_first_of(own, below) != own.end())
                ports.push_back({device, number});
        }
    }
    return ports;
}

} // namespace rdma_stack
