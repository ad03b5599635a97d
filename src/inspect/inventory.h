#pragma once

#include "describe/describe.h"
#include "history/history.h"
#include "host/net/netdevs.h"
#include "host/pci/pci.h"
#include "host/rdma/verbs.h"
#include "inspect/entries.h"
#include "inspect/vantage.h"

namespace rdma_stack {

// A place in a group's "ports".
struct Membership {
    std::string group;
    std::size_t entry = 0;
    std::string selector;
};

// group compute, entry 3 (0000:5e:00.0)
std::string membership_name(const Membership& member);

// How far a counter has risen in a window that ends now.
struct Trend {
    Counter counter;
    Measure rise;
    // How much of the window the samples cover.
    Seconds watched = 0;
    // Why the rise is not certain, as a clause.
    std::string_view doubt;
    // How often the device was created anew in the window, or in its last hour, other than by us.
    std::uint64_t creations = 0;
};

struct PortStatus {
    PortId id;
    PortState state = PortState::unknown;
    Protocol protocol = Protocol::unknown;
    std::optional<Rate> rate;
    std::optional<std::string> netdev;
    Role role = Role::data;
    // It stands for a switchdev card's uplink, which is `netdev`. Its number means nothing.
    bool is_uplink = false;
    // These two are read only for a port that is not active.
    std::optional<std::string> dead_link;
    bool virtual_function = false;
    // Only from add_memberships.
    std::vector<Membership> groups;

    // From Detail::identity on.
    PhysicalState physical = PhysicalState::unknown;
    std::optional<std::string> link_layer;
    std::optional<std::uint64_t> guid;
    std::optional<std::uint32_t> lid;
    std::optional<std::uint32_t> sm_lid;

    // With Detail::tables.
    std::vector<GidEntry> gids;
    std::vector<PkeyEntry> pkeys;
    PortMtu mtu;
    std::optional<std::string> ipoib_mode;
    std::optional<int> ipoib_mtu;

    // Only from add_link_details.
    std::vector<Trend> counters;
    std::optional<int> ethernet_mtu;

    // Whether a subnet manager runs the link.
    bool is_managed() const { return protocol == Protocol::infiniband || protocol == Protocol::opa; }
    bool is_ethernet() const { return protocol == Protocol::roce || protocol == Protocol::iwarp; }
    // mlx5_0:1, or an uplink's interface.
    std::string name() const { return is_uplink ? netdev.value_or("") : port_name(id); }
    // The rate of a port with no link is only a default.
    bool has_link() const { return state != PortState::unknown && state != PortState::down; }
};

// A RoCE setting, as the configuration spells it.
struct FoundSetting {
    std::string key;
    std::string value;
    // "port 1", or an interface.
    std::string place;
};

struct DeviceStatus {
    std::string name;
    std::vector<PortStatus> ports;
    // See Netdevs::device_links.
    Strings links;
    // Those that a group or a selector asks for. Only from add_uplink.
    std::vector<PortStatus> uplinks;
    // Only from read_inventory.
    Description description;

    // From Detail::identity on. A GUID may be zero.
    std::optional<std::uint64_t> node_guid;
    std::optional<std::uint64_t> system_image_guid;
    std::optional<std::string> driver;
    std::optional<std::string> firmware;
    std::optional<std::string> board_id;
    std::optional<std::string> pci_address;
    // The PCI function that a virtual function or a sub-function belongs to.
    std::optional<std::string> parent;
    std::optional<int> numa_node;
    std::optional<PcieStatus> pcie;

    // Only for status --verbose.
    std::vector<FoundSetting> settings;
};

// How much to read. The tables take a thousand reads for a port, and the MTU takes libibverbs.
// `state` is for polling: it leaves out the rate.
enum class Detail { state, row, identity, tables };

PortStatus read_port(const Root& root, Netdevs& netdevs, const PortId& id, Detail detail);
PortStatus read_uplink(const Root& root, const Uplink& uplink);
DeviceStatus read_device(const Root& root, Netdevs& netdevs, const SelectedDevice& selected, Detail detail);
std::vector<DeviceStatus> read_inventory(const Root& root, Netdevs& netdevs, const Config& config,
                                         const std::vector<SelectedDevice>& selected, Detail detail);

// Null unless its device is among them.
PortStatus* add_uplink(const Root& root, std::vector<DeviceStatus>& devices, const Uplink& uplink);
void add_memberships(const Root& root, std::vector<DeviceStatus>& devices, const std::vector<GroupPorts>& groups);
// Each once.
Strings group_names(const PortStatus& port);

// As the fabric tools print it. Nothing for zero, which identifies nothing.
std::optional<std::string> guid_text(const std::optional<std::uint64_t>& guid);

// The addresses on a port's interfaces and on those above them, without the link-local ones that every link gets.
std::vector<LinkAddress> addresses_of(Netdevs& netdevs, const PortId& port, const std::vector<LinkAddress>& all);

// Where a selector names an interface, only what is on it or above it counts: a VLAN does not have its parent's
// address.
class LinkScope {
public:
    LinkScope() = default;
    LinkScope(const Root& root, Netdevs& netdevs, const Selector& selector);

    // The named ones first. Empty if the selector names none.
    const Strings& links() const { return links_; }
    bool covers(const std::optional<std::string>& link) const {
        return links_.empty() || !link || contains(links_, *link);
    }

private:
    Strings links_;
};

// Whether a restart left its journal behind and is not known to be running.
bool is_restart_pending(const Root& root);

// Why a port is not active, to follow its name: "is down (polling): ...". Needs Detail::identity.
Explanation explain_inactive(const PortStatus& port);

template <class T>
std::optional<std::string> text_of(const std::optional<T>& value) {
    return value ? std::optional(cat(*value)) : std::nullopt;
}

// Nothing for an empty name or "unknown".
inline std::optional<std::string> known(std::string_view name) {
    return name.empty() || name == "unknown" ? std::nullopt : std::optional<std::string>(name);
}

} // namespace rdma_stack
