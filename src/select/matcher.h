#pragma once

#include "host/net/uplinks.h"
#include "host/pci/data_direct.h"
#include "select/selector.h"

#include <cmath>
#include <set>

namespace rdma_stack {

// Matches selectors against the host at one moment. It reads only what their conditions need, and keeps what several
// selectors are likely to ask again.
class Matcher {
public:
    explicit Matcher(const Root& root) : Matcher(root, list_devices(root)) {}
    Matcher(const Root& root, Strings devices);

    // In the order of the group that the selector names, else in that of the devices. A group's device may come twice.
    std::vector<SelectedDevice> match(const Selector& selector, Ports which);
    // The same, port by port.
    std::vector<PortId> ports(const Selector& selector, Ports which = Ports::data);
    // Cheaper than match(), as it lists no ports unless a condition is about them.
    std::set<std::string> devices(const Selector& selector);
    // Those of the switchdev cards that it names, by device, PCI function, GUID, interface or group.
    std::vector<Uplink> uplinks(const Selector& selector);
    const Strings& all_devices() const { return devices_; }
    // For whoever reads more of the host at the same moment.
    const Root& root() const { return root_; }
    Netdevs& netdevs() { return netdevs_; }
    PciTree& tree() { return tree_; }

    // Empty for a software device.
    const std::string& pci_address(const std::string& device);
    // Unlike names, addresses do not depend on the order in which the devices were probed.
    void sort_by_address(std::vector<PortId>& ports);

private:
    struct Members {
        std::vector<SelectedDevice> in_order;
        std::map<std::string, std::set<int>> by_device;
    };
    struct Test : Condition {
        // For an interface or an address: the links that carry it.
        Strings links;
        const Members* members = nullptr;

        bool is_rate(const std::optional<Rate>& rate) const {
            return rate && std::cmp_equal(std::lround(rate->gbps * 10), number);
        }
    };
    enum class Admits { data_ports, all_but_representors, all_ports };

    static Admits admitted_by(const std::vector<Test>& tests, Ports which);

    std::vector<SelectedDevice> run(const Selector& selector, Ports which, bool with_ports);
    Test prepare(const Condition& condition, bool for_job);
    const Members& members_of(const Condition& group);
    bool narrow(SelectedDevice& device, const std::vector<Test>& tests, Admits admits, bool with_ports);
    std::optional<bool> decide_for_device(const Test& test, const std::string& device);
    std::optional<std::uint64_t> node_guid(const std::string& device);
    bool holds(const Test& test, const PortId& port);
    const std::vector<Uplink>& all_uplinks();
    std::vector<Uplink> uplinks_of_group(const Condition& group);
    bool holds(const Test& test, const Uplink& uplink);
    const Strings& links_of(const PortId& port);
    // See Netdevs::device_links.
    const Strings& own_links_of(const std::string& device);
    // Those, and the links of its ports.
    const Strings& all_links_of(const std::string& device);
    Protocol protocol_of(const PortId& port);
    bool has_gid_in(const PortId& port, const Subnet& subnet);
    void keep_usable(std::vector<SelectedDevice>& found);
    std::vector<std::size_t> nearest(const std::vector<PortId>& candidates, const std::string& function, bool is_gpu);
    std::vector<PortId> port_for_gpu(const std::vector<PortId>& candidates, const std::string& gpu);
    void keep_nearest(std::vector<SelectedDevice>& found, const Condition& condition, bool in_group_order);

    const Root& root_;
    Strings devices_;
    Netdevs netdevs_;
    PciTree tree_;
    DataDirect data_direct_;
    std::map<std::string, std::string> pci_addresses_;
    std::map<std::string, std::vector<int>> ports_;
    std::map<std::string, std::optional<std::uint64_t>> node_guids_;
    std::map<std::string, Strings> own_links_;
    std::map<std::string, Strings> all_links_;
    std::optional<std::vector<Uplink>> uplinks_;
    // By port_name().
    std::map<std::string, Protocol> protocols_;
    std::map<std::string, Role> roles_;
    std::map<std::string, Strings> port_links_;
    std::map<std::string, std::vector<GidEntry>> gids_;
    std::map<std::string, std::optional<std::uint64_t>> port_guids_;
    std::map<std::shared_ptr<const std::vector<Selector>>, Members> groups_;
};

// The network interfaces that a condition names.
Strings links_named_by(const Root& root, const Condition& condition);
// Why the selector can never match, and what was probably meant. Nothing if it matches, or yet may.
std::optional<std::string> selector_hint(Matcher& matcher, const Selector& selector);
// For a selector that matches no data port: whether the selector is at fault, and not the host.
bool is_mistyped(Matcher& matcher, const Selector& selector);

} // namespace rdma_stack
