#include "inspect/rules.h"

namespace rdma_stack {
namespace {

bool any_port_has_link(const Facts& facts) {
    for (const DeviceFacts& device : facts.devices)
        for (const PortFacts& port : device.ports)
            if (port.has_link())
                return true;
    return false;
}

Finding inactive(const PortFacts& port, Severity severity, std::string_view remark = "") {
    const Explanation why = explain_inactive(port);
    return {severity, cat("the port ", why.cause, remark), why.advice};
}

Verdict port_in_init(const Facts&, const DeviceFacts& device, const PortFacts& port) {
    if (port.state != PortState::init && port.state != PortState::armed)
        return std::nullopt;
    // A virtual function stays in INIT until it is given a GUID.
    return inactive(port, device.virtual_function && !port.selected ? Severity::info : Severity::error);
}

Verdict port_down(const Facts& facts, const DeviceFacts&, const PortFacts& port) {
    if (port.state != PortState::down)
        return std::nullopt;
    if (port.selected)
        return inactive(port, Severity::error);
    if (!port.addresses.empty())
        return inactive(port, Severity::warning, cat("; ", port.addresses[0].link, " has an IP address"));
    if (port.physical == PhysicalState::training || port.physical == PhysicalState::error_recovery)
        return inactive(port, Severity::warning);
    if (!any_port_has_link(facts))
        return inactive(port, Severity::warning, "; no port of this host has a link");
    return inactive(port, Severity::info, "; it may be a spare");
}

// Zero if unknown. The kernel makes up an Ethernet port's lanes from its speed: 25 Gb/s reads as 1X.
int lanes_of(const PortFacts& port) {
    return port.has_link() && port.is_managed() && port.rate ? port.rate->lanes.value_or(0) : 0;
}

double gbps_of(const PortFacts& port) {
    return port.has_link() && port.rate ? port.rate->gbps : 0;
}

// The fastest port of the same protocol on the same model of adapter, if it beats this one.
const PortFacts* faster_sibling(const Facts& facts, const DeviceFacts& device, const PortFacts& port) {
    if (device.virtual_function || gbps_of(port) == 0)
        return nullptr;
    const PortFacts* best = &port;
    for (const DeviceFacts& other : facts.devices)
        if (!other.virtual_function && other.model == device.model && other.status.driver == device.status.driver)
            for (const PortFacts& sibling : other.ports)
                if (sibling.protocol == port.protocol && gbps_of(sibling) > gbps_of(*best))
                    best = &sibling;
    return best == &port ? nullptr : best;
}

constexpr const char* cable_advice = "Reseat or replace the cable, and check the switch port's width and speed.";

Verdict link_at_1x(const Facts&, const DeviceFacts& device, const PortFacts& port) {
    if (lanes_of(port) != 1 || (device.virtual_function && !port.selected))
        return std::nullopt;
    return Finding{Severity::warning, cat("the link is 1X, one lane wide, at ", format_gbps(gbps_of(port)), " Gb/s"),
                   cable_advice};
}

Verdict link_narrow(const Facts& facts, const DeviceFacts& device, const PortFacts& port) {
    const PortFacts* sibling = faster_sibling(facts, device, port);
    if (sibling == nullptr || lanes_of(port) <= 1 || lanes_of(port) >= lanes_of(*sibling))
        return std::nullopt;
    return Finding{Severity::warning,
                   cat("the link is ", lanes_of(port), "X wide, but that of ", port_name(sibling->id), " is ",
                       lanes_of(*sibling), 'X'),
                   cable_advice};
}

Verdict link_slow(const Facts& facts, const DeviceFacts& device, const PortFacts& port) {
    const PortFacts* sibling = faster_sibling(facts, device, port);
    // Too few lanes are a finding of their own.
    if (sibling == nullptr || (lanes_of(port) != 0 && lanes_of(port) < lanes_of(*sibling)))
        return std::nullopt;
    // The Ethernet ports of one card often serve different networks.
    return Finding{port.is_managed() || port.selected ? Severity::warning : Severity::info,
                   cat("the link runs at ", format_gbps(gbps_of(port)), " Gb/s, but that of ", port_name(sibling->id),
                       " at ", format_gbps(gbps_of(*sibling)), " Gb/s"),
                   cable_advice};
}

std::string pcie_text(const PcieLink& link) {
    return cat('x', link.lanes, " at ", format_gbps(link.speed), " GT/s");
}

Verdict pcie_degraded(const Facts&, const DeviceFacts& device) {
    if (!device.pcie || device.virtual_function)
        return std::nullopt;
    const auto& [now, card, slot] = *device.pcie;
    if (now.lanes >= card.lanes && now.speed >= card.speed)
        return std::nullopt;
    const std::string seen = cat("the PCIe link is ", pcie_text(now), ", but the adapter can do ", pcie_text(card));
    if (!slot || now.lanes < std::min(card.lanes, slot->lanes) || now.speed < std::min(card.speed, slot->speed))
        return Finding{Severity::warning, seen, "Reseat the adapter, and check the slot and its settings in the BIOS."};
    double needed = 0;
    for (const PortFacts& port : device.ports)
        needed += gbps_of(port);
    return Finding{now.gbps() < needed ? Severity::warning : Severity::info,
                   cat(seen, "; its slot allows only ", pcie_text(*slot)),
                   "Move the adapter to a wider or faster slot."};
}

Verdict firmware_mismatch(const Facts& facts, const DeviceFacts& device) {
    if (!device.model || !device.status.firmware || device.virtual_function)
        return std::nullopt;
    std::string_view newest = *device.status.firmware;
    std::string_view newest_device;
    for (const DeviceFacts& other : facts.devices) {
        if (other.model == device.model && other.status.firmware && natural_less(newest, *other.status.firmware)) {
            newest = *other.status.firmware;
            newest_device = other.status.name;
        }
    }
    if (newest_device.empty())
        return std::nullopt;
    return Finding{
        Severity::warning,
        cat("the firmware is ", *device.status.firmware, ", but the identical ", newest_device, " has ", newest),
        "Put the same firmware on both, and reset the adapter or reboot."};
}

Verdict zero_guid(const Facts&, const DeviceFacts& device) {
    // Devices outside the usual protocols, such as EFA, have no GUID.
    const bool needs_guid = device.ports.empty() || std::ranges::any_of(device.ports, [](const PortFacts& port) {
                                return port.protocol != Protocol::unknown;
                            });
    if (device.status.node_guid != 0U || !needs_guid)
        return std::nullopt;
    return Finding{device.virtual_function && !device.selected ? Severity::info : Severity::warning,
                   "the node GUID is zero, so subnet managers and librdmacm cannot tell this device from others",
                   "For a virtual function, run ip link set PF vf N node_guid GUID port_guid GUID on its host, and "
                   "bind it again. Otherwise write a GUID with the vendor's firmware tool."};
}

constexpr Rule rules[] = {
    {"guid-zero", each_device<zero_guid>},         {"port-init", each_port<port_in_init>},
    {"port-down", each_port<port_down>},           {"link-1x", each_port<link_at_1x>},
    {"link-narrow", each_port<link_narrow>},       {"link-slow", each_port<link_slow>},
    {"pcie-degraded", each_device<pcie_degraded>}, {"firmware-mismatch", each_device<firmware_mismatch>},
};

} // namespace

constinit const std::span<const Rule> adapter_rules = rules;

} // namespace rdma_stack
