#pragma once

#include "host/net/netdevs.h"
#include "host/pci/data_direct.h"
#include "select/selector.h"

#include <set>

namespace rdma_stack {

// Matches selectors against the host at one moment. It reads only what their conditions need, and keeps what several
// selectors are likely to ask again.
class Matcher {
public:
    Matcher(const Root& root, Strings devices);

    // In the order of the group that the selector names, else in that of the devices. A group's device may come twice.
    std::vector<SelectedDevice> match(const Selector& selector, Ports which);
    // The same, port by port.
    std::vector<PortId> ports(const Selector& selector, Ports which = Ports::data);
    // Cheaper than match(), as it lists no ports unless a condition is about them.
    std::set<std::string> devices(const Selector& selector);

    // Empty for a software device.
    const std::string& pci_address(const std::string& device);
    // Unlike names, addresses do not depend on the order in which the devices were probed.
    void sort_by_address(std::vector<PortId>& ports);

private:
    struct Test;
    struct Members {
        std::vector<SelectedDevice> in_order;
        std::map<std::string, std::set<int>> by_device;
    };

    std::vector<SelectedDevice> run(const Selector& selector, Ports which, bool with_ports);
    Test prepare(const Condition& condition, bool for_job);
    const Members& members_of(const Condition& group);
    bool narrow(SelectedDevice& device, const std::vector<Test>& tests, bool data_only, bool with_ports);
    std::optional<bool> decide_for_device(const Test& test, const std::string& device);
    std::optional<std::uint64_t> node_guid(const std::string& device);
    bool holds(const Test& test, const PortId& port);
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
    // By port_name().
    std::map<std::string, std::optional<std::uint64_t>> port_guids_;
    std::map<std::shared_ptr<const std::vector<Selector>>, Members> groups_;
};

// The network interfaces that a condition names.
Strings links_named_by(const Root& root, const Condition& condition);

} // namespace rdma_stack
