#include "host/net/ethernet_ports.h"

namespace rdma_stack {
namespace {

Strings ethernet_links(const Root& root, Netdevs& netdevs, const PortId& port) {
    return is_ethernet(root, port) ? netdevs.links_of(port) : Strings();
}

// A bond's own speed is that of the members that may send.
double read_share_of_bond(const Root& root, const std::string& bond, const Strings& own_members, bool has_all) {
    if (const double whole = has_all ? read_link_gbps(root, bond) : 0; whole > 0)
        return whole;
    const bool one_at_a_time = read_active_member(root, bond).has_value();
    double gbps = 0;
    for (const std::string& member : own_members)
        if (!is_link_down(root, member))
            gbps = one_at_a_time ? std::max(gbps, read_link_gbps(root, member)) : gbps + read_link_gbps(root, member);
    return gbps;
}

} // namespace

std::optional<Rate> read_true_rate(const Root& root, Netdevs& netdevs, const PortId& port) {
    std::optional<Rate> claimed = read_rate(root, port);
    const Strings links = ethernet_links(root, netdevs, port);
    if (links.empty())
        return claimed;
    Rate rate;
    if (is_bond(root, links[0])) {
        Strings members = netdevs.lowers(links[0]);
        const auto of_others = std::erase_if(members, [&](const std::string& link) { return !contains(links, link); });
        rate.gbps = read_share_of_bond(root, links[0], members, of_others == 0);
        rate.of_bond = members.size() > 1;
    } else {
        rate.gbps = read_link_gbps(root, links.back());
    }
    if (rate.gbps == 0)
        return claimed;
    // The kernel derives these from the rate that it claims.
    if (claimed && claimed->gbps == rate.gbps) {
        rate.lanes = claimed->lanes;
        rate.speed = claimed->speed;
    }
    return rate;
}

std::optional<std::string> read_dead_link(const Root& root, Netdevs& netdevs, const PortId& port) {
    Strings links = ethernet_links(root, netdevs, port);
    // The bond may be up through another card.
    if (links.size() > 1 && is_bond(root, links[0]))
        links.erase(links.begin());
    const bool all_down = std::ranges::all_of(links, [&](const std::string& link) { return is_link_down(root, link); });
    return all_down && !links.empty() ? std::optional(links[0]) : std::nullopt;
}

PortState peek_port_state(const Root& root, Netdevs& netdevs, const PortId& port) {
    return read_dead_link(root, netdevs, port) ? PortState::down : read_port_state(root, port);
}

std::optional<Rate> peek_rate(const Root& root, Netdevs& netdevs, const PortId& port) {
    return peek_port_state(root, netdevs, port) > PortState::down ? read_true_rate(root, netdevs, port) : std::nullopt;
}

std::optional<std::string> read_standby_bond(const Root& root, Netdevs& netdevs, const PortId& port) {
    for (const std::string& link : ethernet_links(root, netdevs, port)) {
        const auto bond = is_bond(root, link) ? link : root.link_name(netdev_path(link, "master"));
        if (const auto active = bond ? read_active_member(root, *bond) : std::nullopt)
            return netdevs.serves(port, *active) ? std::nullopt : bond;
    }
    return std::nullopt;
}

} // namespace rdma_stack
