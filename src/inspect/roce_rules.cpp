#include "inspect/rules.h"

namespace rdma_stack {
namespace {

Verdict gid_missing(const Facts&, const DeviceFacts& device, const PortFacts& port) {
    if (!port.has_any_gid.value_or(true))
        // A virtual function's interface is often moved into a container.
        return Finding{device.virtual_function && !port.selected ? Severity::info : Severity::warning,
                       "the port is active but has no GID, so nothing in this network namespace can use it",
                       "Look for its interface in other network namespaces, or under a bond or another master."};
    if (port.has_routable_gid.value_or(true))
        return std::nullopt;
    return Finding{Severity::warning, "the port has only link-local GIDs, so peers behind a router cannot reach it",
                   cat("Give ", port.netdev.value_or("its interface"), " an IP address.")};
}

Verdict bond_degraded(const Facts&, const DeviceFacts&, const PortFacts& port) {
    if (port.down_members.empty())
        return std::nullopt;
    return Finding{Severity::warning,
                   cat(join(port.down_members, " and "), port.down_members.size() == 1 ? " is" : " are",
                       " down, so the bond ", port.netdev.value_or(""), " runs on its other links"),
                   "Bring that link up, and check its cable and its switch port."};
}

struct Rail {
    const PortFacts* port;
    const LinkAddress* address;
    const ArpSettings* arp;
};

bool share_subnet(const Rail& one, const Rail& other) {
    return one.port->protocol == other.port->protocol && one.arp->master == other.arp->master &&
           one.address->subnet.length == other.address->subnet.length &&
           one.address->subnet.holds(other.address->subnet.address);
}

// The rails of one subnet, each interface once.
Verdict judge_subnet(const std::vector<Rail>& rails) {
    constexpr std::size_t most_named = 4;
    const auto any = [&](auto test) { return std::ranges::any_of(rails, test); };
    const bool known = any([](const Rail& rail) { return rail.arp->answers_for_others.value_or(false); });
    const bool suspected = any([](const Rail& rail) { return rail.arp->answers_for_others.value_or(true); });
    // A job on InfiniBand needs no ARP unless it connects through rdma_cm.
    const bool roce = !rails[0].port->is_managed();
    if (!(roce ? suspected : known) || !any([](const Rail& rail) { return rail.port->covered; }) ||
        !any([&](const Rail& rail) { return rail.port != rails[0].port; }))
        return std::nullopt;
    Strings links;
    for (const Rail& rail : std::span(rails).first(std::min(rails.size(), most_named)))
        links.push_back(rail.address->link);
    return Finding{known && roce ? Severity::warning : Severity::info,
                   cat(join(links, ", "),
                       rails.size() > most_named ? cat(" and ", rails.size() - most_named, " more") : "",
                       " are in one subnet, and ", known ? "" : "unless that was changed, ",
                       "each answers ARP for the others, so peers may send to the wrong port"),
                   "Set arp_ignore=1 and arp_announce=2 on them and route by source, or give each its own subnet."};
}

void arp_flux(const Facts& facts, Findings& findings) {
    std::vector<std::vector<Rail>> subnets;
    const auto add = [&](const Rail& rail) {
        const auto subnet =
            std::ranges::find_if(subnets, [&](const std::vector<Rail>& rails) { return share_subnet(rails[0], rail); });
        if (subnet == subnets.end())
            subnets.push_back({rail});
        else if (std::ranges::none_of(*subnet, [&](const Rail& other) { return other.arp == rail.arp; }))
            subnet->push_back(rail);
    };
    for (const DeviceFacts& device : facts.devices)
        for (const PortFacts& port : device.ports)
            for (const LinkAddress& address : port.addresses)
                if (const auto arp = facts.arp.find(address.link);
                    arp != facts.arp.end() && address.subnet.address.is_ipv4())
                    add({&port, &address, &arp->second});
    for (const std::vector<Rail>& rails : subnets)
        add_verdict(findings, judge_subnet(rails), *rails[0].port);
}

constexpr Rule rules[] = {
    {"gid-missing", each_port<gid_missing>},
    {"bond-degraded", each_port<bond_degraded>},
    {"arp-flux", arp_flux},
};

} // namespace

constinit const std::span<const Rule> roce_rules = rules;

} // namespace rdma_stack
