#include "host/net/netdevs.h"

#include "base/error.h"
#include "base/log.h"
#include "base/read_once.h"
#include "host/rdma/rdma_netlink.h"

#include <net/if.h>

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

// With a multiport e-switch or a switchdev bond, one device serves several PCI functions, and the others have none.
Strings uplinks_of_other_functions(const Root& root, const std::string& device, const std::string& own_uplink) {
    const auto switch_of = [&](const std::string& link) { return root.value(netdev_path(link, "phys_switch_id")); };
    const auto own_switch = switch_of(own_uplink);
    if (!own_switch)
        return {};
    Strings uplinks;
    const std::string bus = device_path(device, "device/../");
    for (const std::string& function : root.list(bus)) {
        if (!parse_pci_address(function) || root.exists(cat(bus, function, "/infiniband")))
            continue;
        for (const std::string& link : root.list(cat(bus, function, "/net")))
            if (is_uplink(root, link) && switch_of(link) == own_switch)
                uplinks.push_back(link);
    }
    return uplinks;
}

// Only for a device that exists, since asking loads ib_core.
std::map<int, std::string> ask_netlink(const Root& root, const std::string& device) {
    try {
        if (root.live())
            return RdmaNetlink().port_links(device);
    } catch (const Error& error) {
        log_debug(error.what());
    }
    return {};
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

std::optional<int> read_link_mtu(const Root& root, std::string_view link) {
    return parse_number<int>(root.value(netdev_path(link, "mtu")).value_or(""));
}

// The file spells an unknown speed -1, 4294967295 or 65535.
double read_link_gbps(const Root& root, std::string_view link) {
    const int megabits = parse_number<int>(root.value(netdev_path(link, "speed")).value_or("")).value_or(0);
    return megabits > 0 && megabits != 0xffff ? megabits / 1000.0 : 0;
}

std::optional<std::string> read_active_member(const Root& root, std::string_view bond) {
    return root.value(netdev_path(bond, "bonding/active_slave"));
}

bool is_uplink(const Root& root, std::string_view link) {
    return glob_matches("p[0-9]*", root.value(netdev_path(link, "phys_port_name")).value_or(""));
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

std::optional<bool> read_carrier(const Root& root, std::string_view link) {
    const auto carrier = root.value(netdev_path(link, "carrier"));
    const auto flags = parse_hex(root.value(netdev_path(link, "flags")).value_or(""));
    if ((flags.value_or(IFF_UP) & IFF_UP) == 0 || (carrier != "0" && carrier != "1"))
        return std::nullopt;
    return carrier == "1";
}

bool is_link_down(const Root& root, std::string_view link) {
    return root.value(netdev_path(link, "operstate")) == "down" || root.value(netdev_path(link, "carrier")) == "0";
}

bool udev_is_handling_link(const Root& root, std::string_view link) {
    // udev stores a link's entry at the end of its event, or earlier with one of these marks.
    const auto entry = root.read("/run/udev/data/n" + root.value(netdev_path(link, "ifindex")).value_or(""));
    const bool done =
        entry && !contains(words(*entry), "E:ID_RENAMING=1") && !contains(words(*entry), "E:ID_PROCESSING=1");
    return !done && root.exists("/run/udev/queue");
}

ArpSettings read_arp_settings(const Root& root, std::string_view link) {
    ArpSettings settings{.master = root.link_name(netdev_path(link, "master"))};
    for (const std::string_view scope : {std::string_view("all"), link})
        for (const char* key : {"arp_ignore", "arp_filter"})
            if (const auto value = root.value(cat("/proc/sys/net/ipv4/conf/", scope, '/', key)))
                settings.answers_for_others = settings.answers_for_others.value_or(true) && value == "0";
    return settings;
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

Strings Netdevs::active_lowers(const std::string& link) {
    const auto active = read_active_member(root_, link);
    return active ? Strings{*active} : lowers(link);
}

Strings Netdevs::carrying(const std::string& link) {
    return walk({link}, &Netdevs::active_lowers);
}

// GID 0 of an Ethernet port belongs to its own link. Soft RoCE also names it in "parent".
std::optional<std::string> Netdevs::named_link(const PortId& port) const {
    const auto link = root_.value(port_path(port.device, port.number, "gid_attrs/ndevs/0"));
    return link ? link : root_.value(device_path(port.device, "parent"));
}

Netdevs::Function& Netdevs::function_of(const std::string& device) {
    return read_once(functions_, device, [&] { return read_function(device); });
}

Netdevs::Function Netdevs::read_function(const std::string& device) {
    Function function;
    function.ports = list_ports(root_, device).size();
    function.links = root_.list(device_path(device, "device/net"));
    if (function.links.empty() && !is_ethernet(root_, {device, 1}))
        function.links =
            values_at(ipoib().parents_by_hardware, root_.link_name(device_path(device, "device")).value_or(""));
    if (function.links.size() > 1)
        std::erase_if(function.links, [&](const std::string& link) { return is_ipoib_child(root_, link); });
    if (function.ports > 1)
        for (const std::string& link : function.links)
            function.claimed.emplace(port_of_link(root_, link), link);
    return function;
}

Strings Netdevs::hardware_links(const PortId& port) {
    Function& function = function_of(port.device);
    const bool several_ports = function.ports > 1;
    // With a function for each port, some drivers count dev_port across the card.
    Strings links = several_ports ? values_at(function.claimed, port.number) : function.links;
    if (is_switchdev(port.device) || is_ethernet(root_, port)) {
        if (!several_ports && links.size() <= 1)
            return links;
        if (!function.confirmed)
            function.confirmed = ask_netlink(root_, port.device);
        if (const auto found = function.confirmed->find(port.number); found != function.confirmed->end())
            return {found->second};
        // In switchdev mode every link claims the first port.
        return links.empty() || role_of(port) == Role::data ? links : Strings();
    }
    // An SMI device shares its parent's function and GUID, and has no link.
    if (several_ports && role_of(port) == Role::management)
        return {};
    std::erase_if(links, [&](const std::string& link) { return root_.value(netdev_path(link, "type")) == "1"; });
    if (links.empty() && !ipoib().parents_by_guid.empty())
        return values_at(ipoib().parents_by_guid, read_port_guid(root_, port).value_or(0));
    return links;
}

// A PCI function lists only the links of our namespace. GID 0 may still name one of another, even by a name that we
// have.
bool Netdevs::has_link_elsewhere(const PortId& port) {
    if (!function_of(port.device).links.empty() || read_protocol(root_, port.device, port.number) != Protocol::roce)
        return false;
    const auto link = named_link(port);
    return !link || (root_.live() && (read_pci_address(root_, port.device) || !root_.exists(netdev_path(*link, ""))));
}

// Each pod has its own net1, so the name of the link is not enough.
bool Netdevs::is_in_this_namespace(const GidEntry& entry) {
    if (!addresses_)
        addresses_ = read_link_addresses(root_);
    return root_.exists(netdev_path(entry.netdev.value_or(""), "")) &&
           std::ranges::any_of(*addresses_, [&](const LinkAddress& each) { return each.subnet.address == entry.gid; });
}

std::vector<GidEntry> Netdevs::own_gids(const PortId& port) {
    std::vector<GidEntry> gids = read_gids(root_, port);
    // Only NVIDIA's driver hides the GIDs of other namespaces.
    if (!root_.live() || read_protocol(root_, port.device, port.number) != Protocol::roce)
        return gids;
    // The kernel makes these of the link's MAC, whatever its addresses.
    const std::optional<std::string> with_default_gids = has_link_elsewhere(port) ? std::nullopt : named_link(port);
    std::erase_if(gids, [&](const GidEntry& entry) {
        const bool is_default = entry.gid.is_link_local() && entry.netdev == with_default_gids;
        return entry.netdev && !is_default && !is_in_this_namespace(entry);
    });
    return gids;
}

Strings Netdevs::stand_in_links(const PortId& port) {
    return read_once(stand_ins_, port_name(port), [&] {
        Strings links;
        if (has_link_elsewhere(port))
            for (const GidEntry& entry : own_gids(port))
                if (entry.netdev)
                    add_once(links, *entry.netdev);
        return links;
    });
}

bool Netdevs::serves(const PortId& port, const std::string& member) {
    if (const auto parent = root_.value(device_path(port.device, "parent")))
        return parent == member || is_bond(root_, *parent);
    if (named_link(port) == member || contains(hardware_links(port), member))
        return true;
    // A driver that bonds in hardware leaves one port for all members, on the PCI function of the first.
    if (const Strings devices = root_.list(netdev_path(member, "device/infiniband")); !devices.empty())
        return devices == Strings{port.device} && function_of(port.device).ports == 1;
    const auto driver = root_.link_name(netdev_path(member, "device/driver"));
    return !driver || driver == read_driver(root_, port.device);
}

std::optional<std::string> Netdevs::main_link(const PortId& port) {
    if (const Strings links = stand_in_links(port); !links.empty())
        return links.front();
    if (auto link = named_link(port))
        return link;
    const Strings links = hardware_links(port);
    return links.empty() ? std::nullopt : std::optional(links.front());
}

Strings Netdevs::links_of(const PortId& port) {
    // It has no GID that could name a link.
    if (is_switchdev(port.device))
        return hardware_links(port);
    Strings links = stand_in_links(port);
    if (const auto link = has_link_elsewhere(port) ? std::nullopt : named_link(port)) {
        links.push_back(*link);
        if (is_bond(root_, *link))
            for (const std::string& member : lowers(*link))
                if (serves(port, member))
                    add_once(links, member);
    }
    for (const std::string& link : hardware_links(port))
        add_once(links, link);
    return links;
}

Strings Netdevs::links_above(const PortId& port) {
    return walk(links_of(port), &Netdevs::uppers);
}

Strings Netdevs::device_links(const std::string& device) {
    Strings links = function_of(device).links;
    if (links.empty() || role_of({device, 1}) != Role::representor)
        return {};
    const auto representors = std::stable_partition(links.begin(), links.end(),
                                                    [&](const std::string& link) { return is_uplink(root_, link); });
    if (representors != links.begin()) {
        const Strings others = uplinks_of_other_functions(root_, device, links.front());
        links.insert(representors, others.begin(), others.end());
    }
    return links;
}

Strings Netdevs::devices_beneath(const std::string& link) {
    const Strings below = beneath(link);
    Strings devices = list_devices(root_);
    std::erase_if(devices, [&](const std::string& device) {
        const std::vector<int> ports = list_ports(root_, device);
        return !overlap(device_links(device), below) && std::ranges::none_of(ports, [&](int number) {
            return overlap(links_of({device, number}), below);
        });
    });
    return devices;
}

} // namespace rdma_stack
