#include "inspect/link_facts.h"

#include "inspect/link_details.h"
#include "inspect/port_counters.h"

namespace rdma_stack {
namespace {

// Its entries also find ports, such as a BlueField's sub-functions. Those answer for the counters that it lacks.
bool is_uplink_beside_ports(const Facts& facts, const PortFacts& port) {
    if (!port.is_uplink)
        return false;
    for (const Membership& member : port.groups)
        for (const GroupFacts& group : facts.groups)
            if (group.declared.name == member.group && group.entries[member.entry].ports.empty())
                return false;
    return true;
}

// Nothing if no window is declared, so that other hosts never read the history.
std::optional<Trends> read_trends(const Root& root, const Facts& facts) {
    Strings counters;
    for (const GroupFacts& group : facts.groups)
        for (const CounterLimit& limit : limits_of(group.declared))
            if (limit.window)
                counters.push_back(limit.counter);
    if (counters.empty())
        return std::nullopt;
    if (contains(counters, "link_downed"))
        counters.emplace_back(carrier_counter);
    counters.emplace_back(creations_counter);
    return Trends(root, &counters);
}

// An Ethernet port always has an interface somewhere, and a pod may have taken that of a virtual function.
std::string excuse_for_interface(const Root& root, const DeviceFacts& device, const PortFacts& port) {
    const bool is_elsewhere = port.netdev ? !root.exists(netdev_path(*port.netdev, ""))
                                          : !port.lacks_netdev || !port.is_managed() || device.virtual_function;
    return is_elsewhere ? "the port's interface cannot be seen from here" : "";
}

// The least, if the group names several interfaces of the port.
MtuFacts read_mtu(const Root& root, Netdevs& netdevs, const Group& group, const DeviceFacts& device,
                  const PortFacts& port) {
    std::optional<MtuFacts> least;
    for (const Membership& member : port.groups) {
        if (member.group != group.name || port.is_uplink)
            continue;
        for (const std::string& link : named_links(root, group.ports->value[member.entry])) {
            const auto bytes = read_link_mtu(root, link);
            if ((!least || bytes < least->bytes.value) && contains(netdevs.links_above(port.id), link))
                least = {link, {bytes}};
        }
    }
    return least ? *least
                 : MtuFacts{port.netdev, {read_interface_mtu(root, port), excuse_for_interface(root, device, port)}};
}

// Each read is a call to the firmware, so it uses what has been read already.
Counters counters_for(const Root& root, Netdevs& netdevs, const PortFacts& port, const CounterLimit& limit) {
    const auto known = std::ranges::find(port.link_counters, limit.counter, &Counter::name);
    if (known != port.link_counters.end() && !limits_carrier(port, limit))
        return {*known};
    return read_limited_counters(root, netdevs, port, limit);
}

LimitFacts read_limit(const Root& root, Netdevs& netdevs, const std::optional<Trends>& trends,
                      const DeviceFacts& device, const PortFacts& port, const CounterLimit& limit) {
    const Counters counters = counters_for(root, netdevs, port, limit);
    LimitFacts facts;
    if (counters.empty() && limits_carrier(port, limit))
        facts.excuse = excuse_for_interface(root, device, port);
    if (limit.window && trends)
        facts.trends = trends->of(port, counters, *limit.window);
    else
        for (const Counter& counter : counters)
            facts.trends.push_back({counter});
    // One that a pod hands back looks new each time.
    if (device.virtual_function)
        for (Trend& trend : facts.trends)
            trend.creations = 0;
    return facts;
}

} // namespace

void add_link_facts(const Root& root, Netdevs& netdevs, Facts& facts) {
    const std::optional<Trends> trends = read_trends(root, facts);
    PciTree tree(root);
    for (DeviceFacts& device : facts.devices) {
        // A virtual function has its parent's link.
        const bool owns_link = !device.virtual_function || device.selected;
        bool declares_acs = false;
        for (PortFacts& port : device.ports) {
            if (!port.covered)
                continue;
            if (port.role == Role::data && owns_link)
                port.link_counters = read_narrow_link_counters(root, port.id);
            for (const Group* group : groups_of(facts, port)) {
                for (const CounterLimit& limit : limits_of(*group))
                    if (LimitFacts found = read_limit(root, netdevs, trends, device, port, limit);
                        !found.trends.empty() || !is_uplink_beside_ports(facts, port))
                        port.limits[limit_text(limit)] = std::move(found);
                if (group->mtu)
                    port.interface_mtus[group->name] = read_mtu(root, netdevs, *group, device, port);
                declares_acs = declares_acs || group->acs;
            }
        }
        if (!device.covered || !owns_link)
            continue;
        if (const auto& place = tree.place(device.status.pci_address.value_or(""))) {
            device.upper_links = read_degraded_upper_links(root, *place);
            if (declares_acs)
                device.acs = read_acs(root, *place);
        }
    }
}

} // namespace rdma_stack
