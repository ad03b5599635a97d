// The way that a job's data takes: through the PCIe bridges, the interface and the port's planes.
#include "inspect/rules.h"

namespace rdma_stack {
namespace {

constexpr const char* bridge_advice =
    "Reseat the adapter, riser or cable that has that bridge, and check the slot's settings in the BIOS.";

std::string upper_link_text(const UpperLink& link) {
    return cat("the PCIe link above bridge ", link.bridge, " is ", format_pcie(link.now));
}

// A switch's uplink may be narrower but faster than the adapter's link, or the reverse.
bool carries_less(const PcieLink& link, const PcieLink& wanted) {
    if (wanted.lanes != 0 && wanted.speed != 0)
        return link.gbps() < wanted.gbps();
    return link.lanes < wanted.lanes || link.speed < wanted.speed;
}

Findings mtu_too_small(const Group& group, const DeviceFacts&, const PortFacts& port) {
    if (!group.mtu)
        return {};
    const int least = group.mtu->value;
    const MtuFacts& found = port.interface_mtus.at(group.name);
    return listed(hold_to(
        {"the MTU of " + found.link.value_or("its interface"), cat("at least ", least),
         "Set the MTU in the interface's network configuration, and on the switch."},
        found.bytes, [&](int mtu) { return mtu >= least; }, [](int mtu) { return cat(mtu); }));
}

Findings acs_on(const Group& group, const DeviceFacts& device, const PortFacts&) {
    if (!group.acs)
        return {};
    if (device.acs && !device.acs->redirecting.empty())
        return {{Severity::error,
                 cat("ACS redirects peer traffic at bridge ", join(device.acs->redirecting, ", "), "; expected off"),
                 "Turn ACS off in the BIOS, or with setpci -s BRIDGE ECAP_ACS+6.w=0 at each boot."}};
    if (!device.acs || !device.acs->unreadable.empty())
        return {{Severity::error,
                 cat("ACS is unknown", device.acs ? " at bridge " + join(device.acs->unreadable, ", ") : "",
                     "; expected off"),
                 unknown_advice}};
    if (!device.acs->hidden.empty())
        return {excused({"ACS", "off"}, "only root can read it")};
    return {};
}

// The SMI device on the same PCI function has a port for each plane of each of the adapter's ports.
Verdict plane_down(const Facts& facts, const DeviceFacts& device, const PortFacts& port) {
    if (port.role != Role::data || !is_active(port.state) || !device.status.pci_address)
        return std::nullopt;
    for (const DeviceFacts& smi : facts.devices) {
        if (!smi.is_smi || smi.status.pci_address != device.status.pci_address)
            continue;
        const std::size_t planes = std::max<std::size_t>(smi.ports.size() / device.ports.size(), 1);
        Strings lost;
        Strings unknown;
        for (const PortFacts& plane : smi.ports) {
            if ((plane.id.number - 1) / static_cast<int>(planes) + 1 != port.id.number || is_active(plane.state))
                continue;
            if (plane.state == PortState::unknown)
                unknown.push_back(port_name(plane.id));
            else
                lost.push_back(cat(port_name(plane.id), " is ", state_name(plane.state)));
        }
        if (!lost.empty())
            return Finding{port.groups.empty() ? Severity::warning : Severity::error,
                           cat("the port has lost ", lost.size(), " of its ", planes, " planes: ", join(lost, ", ")),
                           "Reseat or replace the cable, and check that plane's switch port."};
        if (!unknown.empty() && !port.groups.empty())
            return cannot_check("the state of these planes cannot be read: " + join(unknown, ", "),
                                "Look for errors from the driver in dmesg.");
    }
    return std::nullopt;
}

constexpr Rule rules[] = {
    {"expected-mtu", each_member<mtu_too_small>},
    {"expected-acs", each_member<acs_on, true>},
    {"plane-down", each_port<plane_down>},
};

} // namespace

constinit const std::span<const Rule> path_rules = rules;

Verdict upper_link_too_poor(const Group& group, const DeviceFacts& device) {
    for (const UpperLink& link : device.upper_links)
        if (group.pcie && carries_less(link.now, group.pcie->value))
            return Finding{Severity::error, cat(upper_link_text(link), "; expected ", format_pcie(group.pcie->value)),
                           bridge_advice};
    return std::nullopt;
}

Verdict upper_link_degraded(const Facts& facts, const DeviceFacts& device) {
    if (device.upper_links.empty() || device.is_smi)
        return std::nullopt;
    for (const PortFacts& port : device.ports)
        for (const Group* group : groups_of(facts, port))
            if (port.covered && upper_link_too_poor(*group, device))
                return std::nullopt;
    const UpperLink& weakest = device.upper_links[0];
    return Finding{Severity::warning,
                   cat(upper_link_text(weakest), ", but both of its ends can do ", format_pcie(weakest.best)),
                   bridge_advice};
}

} // namespace rdma_stack
