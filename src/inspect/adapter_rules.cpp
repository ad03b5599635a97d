#include "inspect/rules.h"

namespace rdma_stack {
namespace {

// An onboard Ethernet port does not hide the fabric's outage.
bool any_port_has_link(const Facts& facts, bool on_fabric) {
    for (const DeviceFacts& device : facts.devices)
        for (const PortFacts& port : device.ports)
            if (port.role == Role::data && port.has_link() && (port.is_managed() || !on_fabric))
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

// A switchdev device has a port for every representor that it could have.
bool is_unused_representor(const DeviceFacts& device, const PortFacts& port) {
    return port.role == Role::representor && !port.netdev &&
           std::ranges::any_of(device.ports, [](const PortFacts& other) { return other.selected && other.has_link(); });
}

// Only a machine that is built around its fabric has NVLink switches.
bool manages_switches(const DeviceFacts& device) {
    return !device.is_smi && std::ranges::count(device.ports, Role::management, &PortFacts::role) > 0;
}

Verdict port_down(const Facts& facts, const DeviceFacts& device, const PortFacts& port) {
    // In a group, that is expected-port.
    if (port.state == PortState::unknown && port.selected && port.groups.empty())
        return inactive(port, Severity::error);
    if (port.state != PortState::down)
        return std::nullopt;
    if (is_unused_representor(device, port))
        return inactive(port, Severity::info, "; it may be an unused representor");
    if (port.selected)
        return inactive(port, Severity::error);
    if (port.is_managed() && !any_port_has_link(facts, true) && std::ranges::any_of(facts.devices, manages_switches))
        return inactive(port, Severity::error, "; of this host's ports, only those that manage NVLink have a link");
    if (!port.addresses.empty())
        return inactive(port, Severity::warning, cat("; ", port.addresses[0].link, " has an IP address"));
    if (port.physical == PhysicalState::training || port.physical == PhysicalState::error_recovery)
        return inactive(port, Severity::warning);
    if (!any_port_has_link(facts, false))
        return inactive(port, Severity::warning, "; no port of this host has a link");
    if (port.is_managed() && !any_port_has_link(facts, true))
        return inactive(port, Severity::warning,
                        cat("; no ", protocol_name(port.protocol), " port of this host has a link"));
    // A port keeps its LID when it loses its link.
    if (port.is_managed() && port.lid.value_or(0) != 0)
        return inactive(port, Severity::warning, cat("; it has LID ", *port.lid, ", so it has been in use"));
    return inactive(port, Severity::info, "; it may be a spare");
}

// Zero if unknown. The kernel makes up an Ethernet port's lanes from its speed: 25 Gb/s reads as 1X.
int lanes_of(const PortFacts& port) {
    return port.has_link() && port.is_managed() && port.role == Role::data && port.rate ? port.rate->lanes.value_or(0)
                                                                                        : 0;
}

double gbps_of(const PortFacts& port) {
    return port.has_link() && port.role == Role::data && port.rate ? port.rate->gbps : 0;
}

// Its rate is that of several links, and says nothing of how fast each has trained.
bool is_bonded(const PortFacts& port) {
    return port.rate && port.rate->of_bond;
}

// The fastest covered, ungrouped port of the same protocol on the same model of adapter, if it beats this one. No link
// trains too fast, so the slower ones are the suspects however many they are.
const PortFacts* faster_sibling(const Facts& facts, const DeviceFacts& device, const PortFacts& port) {
    if (device.virtual_function || !port.groups.empty() || gbps_of(port) == 0 || is_bonded(port))
        return nullptr;
    const PortFacts* best = &port;
    for (const DeviceFacts& other : facts.devices)
        if (!other.virtual_function && other.model == device.model && other.status.driver == device.status.driver)
            for (const PortFacts& sibling : other.ports)
                if (sibling.covered && sibling.groups.empty() && sibling.protocol == port.protocol &&
                    !is_bonded(sibling) && gbps_of(sibling) > gbps_of(*best))
                    best = &sibling;
    return best == &port ? nullptr : best;
}

// Whether a group of the port has this key, which then says what is right for it.
template <class Key>
bool is_declared(const Facts& facts, const PortFacts& port, Key Group::*key) {
    return std::ranges::any_of(groups_of(facts, port), [&](const Group* group) { return (group->*key).has_value(); });
}

Verdict link_at_1x(const Facts& facts, const DeviceFacts& device, const PortFacts& port) {
    if (lanes_of(port) != 1 || (device.virtual_function && !port.selected) || is_declared(facts, port, &Group::rate))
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

Verdict pcie_degraded(const Facts& facts, const DeviceFacts& device) {
    const auto has_declared_link = [&](const PortFacts& port) { return is_declared(facts, port, &Group::pcie); };
    if (!device.status.pcie || device.virtual_function || device.is_smi ||
        std::ranges::any_of(device.ports, has_declared_link))
        return std::nullopt;
    const auto& [now, card, slot] = *device.status.pcie;
    if (now.lanes >= card.lanes && now.speed >= card.speed)
        return std::nullopt;
    const std::string seen = cat("the PCIe link is ", format_pcie(now), ", but the adapter can do ", format_pcie(card));
    if (!slot || now.lanes < std::min(card.lanes, slot->lanes) || now.speed < std::min(card.speed, slot->speed))
        return Finding{Severity::warning, seen, slot_advice};
    double needed = 0;
    for (const PortFacts& port : device.ports)
        needed += gbps_of(port);
    return Finding{now.gbps() < needed ? Severity::warning : Severity::info,
                   cat(seen, "; its slot allows only ", format_pcie(*slot)),
                   "Move the adapter to a wider or faster slot."};
}

void pcie_links_degraded(const Facts& facts, Findings& findings) {
    each_device<pcie_degraded>(facts, findings);
    each_device<upper_link_degraded>(facts, findings);
}

bool has_comparable_firmware(const DeviceFacts& device) {
    return device.covered && device.model && device.status.firmware && !device.virtual_function && !device.is_smi &&
           std::ranges::all_of(device.ports, [](const PortFacts& port) { return port.groups.empty(); });
}

// The odd one is named. Between equal numbers, the older firmware is the odd one.
Verdict firmware_mismatch(const Facts& facts, const DeviceFacts& device) {
    if (!has_comparable_firmware(device))
        return std::nullopt;
    std::map<std::string, Strings, decltype(&natural_less)> devices_with(natural_less);
    for (const DeviceFacts& other : facts.devices)
        if (has_comparable_firmware(other) && other.model == device.model)
            devices_with[other.status.firmware.value_or("")].push_back(other.status.name);
    const auto& [usual, others] =
        *std::max_element(devices_with.rbegin(), devices_with.rend(),
                          [](const auto& one, const auto& other) { return one.second.size() < other.second.size(); });
    if (usual == device.status.firmware)
        return std::nullopt;
    return Finding{Severity::warning,
                   cat("the firmware is ", device.status.firmware.value_or(""), ", but the identical ", others[0],
                       others.size() == 1 ? " has " : cat(" and ", others.size() - 1, " more have "), usual),
                   "Put the same firmware on all of them, and reset the adapter or reboot."};
}

Verdict zero_guid(const Facts&, const DeviceFacts& device) {
    // Devices outside the usual protocols, such as EFA, have no GUID.
    const bool needs_guid = (device.ports.empty() && device.representors == 0) ||
                            std::ranges::any_of(device.ports, [](const PortFacts& port) {
                                return port.protocol != Protocol::unknown && port.role == Role::data;
                            });
    if (device.status.node_guid != 0U || !needs_guid)
        return std::nullopt;
    return Finding{device.virtual_function && !device.selected ? Severity::info : Severity::warning,
                   "the node GUID is zero, so subnet managers and librdmacm cannot tell this device from others",
                   "For a virtual function, run ip link set PF vf N node_guid GUID port_guid GUID on its host, and "
                   "bind it again. Otherwise write a GUID with the vendor's firmware tool."};
}

constexpr Rule rules[] = {
    {"guid-zero", each_device<zero_guid>},   {"port-init", each_port<port_in_init>},
    {"port-down", each_port<port_down>},     {"link-1x", each_port<link_at_1x>},
    {"link-narrow", each_port<link_narrow>}, {"link-slow", each_port<link_slow>},
    {"pcie-degraded", pcie_links_degraded},  {"firmware-mismatch", each_device<firmware_mismatch>},
};

} // namespace

constinit const std::span<const Rule> adapter_rules = rules;

} // namespace rdma_stack
