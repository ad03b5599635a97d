#pragma once

#include "host/rdma/roles.h"

#include <map>

namespace rdma_stack {

inline constexpr const char* netdevs_directory = "/sys/class/net";

// In natural order.
Strings list_netdevs(const Root& root);
// netdev_path("ib0", "mtu")
std::string netdev_path(std::string_view link, std::string_view file);
// Also true of a bond of IPoIB links.
bool is_ipoib(const Root& root, std::string_view link);
bool is_bond(const Root& root, std::string_view link);
// Nothing unless the bond sends on one member and keeps the others in reserve.
std::optional<std::string> read_active_member(const Root& root, std::string_view bond);
// Of a card in switchdev mode.
bool is_uplink(const Root& root, std::string_view link);
// Nothing for a bond or an Ethernet link.
std::optional<std::uint16_t> read_ipoib_pkey(const Root& root, std::string_view link);
// Nothing while the link is administratively down.
std::optional<bool> read_carrier(const Root& root, std::string_view link);
std::optional<int> read_link_mtu(const Root& root, std::string_view link);
// Zero if unknown.
double read_link_gbps(const Root& root, std::string_view link);
// Whether it is known to be down, or to have no carrier.
bool is_link_down(const Root& root, std::string_view link);
// Whether udev is still at work on it, and so may yet rename it.
bool udev_is_handling_link(const Root& root, std::string_view link);

struct ArpSettings {
    // It answers for the addresses of the host's other links, as is the default.
    std::optional<bool> answers_for_others;
    // Links in different VRFs do not.
    std::optional<std::string> master;
};

ArpSettings read_arp_settings(const Root& root, std::string_view link);

// How network links stack on each other and on RDMA ports, from sysfs. It reads on demand and keeps some of what it
// has read, so make a new one when links may have changed.
class Netdevs {
public:
    explicit Netdevs(Root root) : root_(root), roles_(std::move(root)) {}

    Role role_of(const PortId& port) { return roles_.of(port); }
    bool is_switchdev(const std::string& device) { return roles_.is_switchdev(device); }

    // One step down: a bond's or bridge's members, the parent of a VLAN or an IPoIB child.
    Strings lowers(const std::string& link);
    Strings uppers(const std::string& link);
    // The link itself, then everything further down or up, each once.
    Strings beneath(const std::string& link);
    Strings above(const std::string& link);
    // As beneath(), but not through a bond's standby.
    Strings carrying(const std::string& link);

    // The link that people know the port by: its IPoIB parent, or the Ethernet link of RoCE or iWARP.
    std::optional<std::string> main_link(const PortId& port);
    // That one first, then any other link that sits directly on the port, or is bonded into it.
    Strings links_of(const PortId& port);
    // Where the port's own link is in another network namespace, as a pod sees it: the links here that have GIDs on
    // the port. They stand in for its own.
    Strings stand_in_links(const PortId& port);
    // The port's GIDs, without those of other network namespaces.
    std::vector<GidEntry> own_gids(const PortId& port);
    // Whether a member of the port's bond sends through this port. A bond may also span cards.
    bool serves(const PortId& port, const std::string& member);
    // The links of links_of(), and everything above them.
    Strings links_above(const PortId& port);
    // The links of a device with representors, whether or not their ports can be known. Uplinks come first,
    // also those of other PCI functions that it serves.
    Strings device_links(const std::string& device);
    // The devices that carry a link's traffic, by a port or by one of those links.
    Strings devices_beneath(const std::string& link);

private:
    struct IpoibIndex {
        std::multimap<std::string, std::string> children_by_parent;
        std::map<std::string, std::string> parent_by_child;
        std::multimap<std::string, std::string> parents_by_hardware;
        std::multimap<std::uint64_t, std::string> parents_by_guid;
    };

    // What the ports of a device share.
    struct Function {
        std::size_t ports = 0;
        // On its PCI function, without IPoIB children.
        Strings links;
        // Those again, by the port that each claims.
        std::multimap<int, std::string> claimed;
        // What netlink says, once it has been asked.
        std::optional<std::map<int, std::string>> confirmed;
    };

    const IpoibIndex& ipoib();
    Function& function_of(const std::string& device);
    Function read_function(const std::string& device);
    Strings walk(Strings links, Strings (Netdevs::*step)(const std::string&));
    std::optional<std::string> named_link(const PortId& port) const;
    Strings hardware_links(const PortId& port);
    Strings active_lowers(const std::string& link);
    bool has_link_elsewhere(const PortId& port);
    bool is_in_this_namespace(const GidEntry& entry);

    Root root_;
    Roles roles_;
    std::optional<IpoibIndex> ipoib_;
    std::map<std::string, Function> functions_;
    // By port_name().
    std::map<std::string, Strings> stand_ins_;
    std::optional<std::vector<LinkAddress>> addresses_;
};

} // namespace rdma_stack
