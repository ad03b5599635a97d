#include "inspect/rules.h"

namespace rdma_stack {
namespace {

constexpr int ipoib_header_size = 4;
constexpr int largest_infiniband_mtu = 4096;

Verdict ipoib_missing(const Facts& facts, const DeviceFacts& device, const PortFacts& port) {
    if (!port.is_managed() || !port.lacks_netdev)
        return std::nullopt;
    if (is_unwanted(facts, "ib_ipoib"))
        return Finding{Severity::info, "the port has no IPoIB interface, and this host is set up not to load ib_ipoib",
                       "For an interface, take ib_ipoib off skip and any deny list, or add it to extra in [modules]."};
    // A virtual function's interface is often moved into a container.
    const bool spare = !port.selected && (device.virtual_function || port.state == PortState::down);
    const auto why = explain_absence(facts, "ib_ipoib");
    return Finding{spare ? Severity::info : Severity::warning,
                   cat("the port has no IPoIB interface", why ? "; " + why->cause : ""),
                   why ? why->advice : "See dmesg, and look in other network namespaces."};
}

// The subnet manager fills the table, so it means little until the port is active.
bool lacks_pkey(const PortFacts& port, const IpoibLink& link) {
    return link.child && link.pkey && is_active(port.state) && !port.pkeys.empty() &&
           std::ranges::none_of(
               port.pkeys, [&](const PkeyEntry& entry) { return same_partition(entry.pkey, link.pkey.value_or(0)); });
}

Verdict pkey_missing(const PortFacts& port, const IpoibLink& link) {
    if (!lacks_pkey(port, link))
        return std::nullopt;
    Strings table;
    for (const PkeyEntry& entry : port.pkeys)
        table.push_back(format_pkey(entry.pkey));
    const bool is_up = link.carrier.has_value();
    return Finding{is_up ? Severity::error : Severity::warning,
                   cat(link.name, " uses P_Key ", format_pkey(link.pkey.value_or(0)),
                       ", but the port's table has only ", join(table, " ")),
                   "Add the port's GUID to that partition in the subnet manager, or correct the interface's P_Key."};
}

Verdict no_carrier(const PortFacts& port, const IpoibLink& link) {
    if (link.carrier.value_or(true) || !is_active(port.state) || lacks_pkey(port, link))
        return std::nullopt;
    // A parent is often up only for its children's sake, and need not be in a partition with a broadcast group.
    const bool addressed = std::ranges::count(port.addresses, link.name, &LinkAddress::link) > 0;
    const bool only_a_parent = !link.child && !addressed && std::ranges::any_of(port.ipoib, [](const IpoibLink& other) {
        return other.carrier.value_or(false);
    });
    return Finding{only_a_parent ? Severity::info : Severity::error,
                   cat(link.name, " is up on an active port but has no carrier: it has not joined its broadcast group"),
                   "In the subnet manager, check that the partition has an IPoIB multicast group whose rate and MTU "
                   "this port can meet, and that the P_Key is right. dmesg shows the failed join."};
}

Verdict mtu_too_large(const PortFacts& port, const IpoibLink& link) {
    // Connected mode splits packets. Omni-Path has larger MTUs than verbs can report.
    if (!link.datagram_mode || !link.mtu || port.protocol != Protocol::infiniband)
        return std::nullopt;
    const int port_mtu = port.mtu.active.value_or(largest_infiniband_mtu);
    const int allowed = port_mtu - ipoib_header_size;
    if (*link.mtu <= allowed)
        return std::nullopt;
    return Finding{Severity::warning,
                   cat(link.name, " has MTU ", *link.mtu, " in datagram mode, but the port carries at most ", allowed,
                       ", so larger packets are lost"),
                   cat("Run ip link set ", link.name, " mtu ", allowed,
                       port_mtu < largest_infiniband_mtu ? ", or raise the MTU in the subnet manager." : ".")};
}

// A host route, as for a service's floating address, claims no subnet.
bool overlap(const Subnet& one, const Subnet& other) {
    return one.length != other.length && one.length < 128 && other.length < 128 &&
           (one.holds(other.address) || other.holds(one.address));
}

void subnets_overlap(const Facts& facts, Findings& findings) {
    const auto text = [](const LinkAddress& address) {
        return cat(format_subnet(address.subnet), " on ", address.link);
    };
    Strings reported;
    const auto compare = [&](const PortId& port, const LinkAddress& own, const LinkAddress& other) {
        if (!overlap(own.subnet, other.subnet))
            return;
        const std::string pair = cat(std::min(text(own), text(other)), ' ', std::max(text(own), text(other)));
        if (contains(reported, pair))
            return;
        reported.push_back(pair);
        findings.push_back({Severity::warning,
                            cat(text(own), " overlaps ", text(other),
                                " with another netmask, so some peers are routed through the wrong interface"),
                            "Correct the netmask, or use subnets that do not overlap.", port.device, port.number});
    };
    for (const DeviceFacts& device : facts.devices)
        for (const PortFacts& port : device.ports)
            for (const LinkAddress& own : port.covered ? std::span(port.addresses) : std::span<const LinkAddress>())
                for (const LinkAddress& other : facts.addresses)
                    compare(port.id, own, other);
}

constexpr Rule rules[] = {
    {"ipoib-missing", each_port<ipoib_missing>},
    {"ipoib-pkey-missing", each_ipoib_link<pkey_missing>},
    {"ipoib-no-carrier", each_ipoib_link<no_carrier>},
    {"ipoib-mtu-too-large", each_ipoib_link<mtu_too_large>},
    {"subnet-overlap", subnets_overlap},
};

} // namespace

constinit const std::span<const Rule> ipoib_rules = rules;

} // namespace rdma_stack
