#include "restart/access/routes.h"

#include "base/error.h"
#include "base/retry.h"
#include "restart/access/newer_netlink.h"

#include <sys/socket.h>

namespace rdma_stack {
namespace {

using Hop = Message<rtnexthop>;

// A route has either these, or one hop in its own attributes.
std::vector<Hop> multipath_hops(const Route& route) {
    std::vector<Hop> hops;
    const std::string bytes = route.attributes.raw(RTA_MULTIPATH);
    for (std::string_view rest = bytes; rest.size() >= sizeof(rtnexthop);) {
        const std::size_t length =
            std::clamp<std::size_t>(from_bytes<rtnexthop>(rest).rtnh_len, sizeof(rtnexthop), rest.size());
        hops.push_back(Hop::parse(rest.substr(0, length)));
        rest.remove_prefix(length);
    }
    return hops;
}

void set_multipath_hops(Route& route, std::vector<Hop> hops) {
    std::string bytes;
    for (Hop& hop : hops) {
        hop.header.rtnh_len = static_cast<uint16_t>(hop.bytes().size());
        bytes += hop.bytes();
    }
    if (!hops.empty())
        route.attributes.set_raw(RTA_MULTIPATH, bytes);
}

uint32_t table_of(const Route& route) {
    return route.attributes.has(RTA_TABLE) ? route.attributes.u32(RTA_TABLE) : route.header.rtm_table;
}

std::string hop_text(const Attributes& hop, int index, const LinkNames& names) {
    const std::string via = hop.raw(RTA_VIA);
    const std::string gateway = via.size() > sizeof(rtvia) ? via.substr(sizeof(rtvia)) : hop.raw(RTA_GATEWAY);
    return cat(gateway.empty() ? "" : " via " + ip_text(gateway), index == 0 ? "" : " dev " + link_text(index, names));
}

// Returns whether it had any, and has others left.
bool drop_dead_hops(Route& route) {
    std::vector<Hop> hops = multipath_hops(route);
    const auto dropped = std::erase_if(hops, [](const Hop& hop) { return (hop.header.rtnh_flags & RTNH_F_DEAD) != 0; });
    set_multipath_hops(route, hops);
    return dropped > 0 && !hops.empty();
}

void send_route(const Route& route, int place, const std::string& what) {
    Netlink(NETLINK_ROUTE)
        .request(RTM_NEWROUTE, static_cast<uint16_t>(NLM_F_CREATE | place), as_request(route).bytes(), what);
}

} // namespace

std::vector<int> links_of(const Route& route) {
    std::vector<int> links;
    if (route.attributes.has(RTA_OIF))
        links.push_back(static_cast<int>(route.attributes.u32(RTA_OIF)));
    for (const Hop& hop : multipath_hops(route))
        links.push_back(hop.header.rtnh_ifindex);
    return links;
}

Route with_new_indexes(Route route, const IndexMap& indexes) {
    if (const auto index = static_cast<int>(route.attributes.u32(RTA_OIF)); index != 0)
        route.attributes.set_u32(RTA_OIF, new_index(index, indexes));
    std::vector<Hop> hops = multipath_hops(route);
    for (Hop& hop : hops)
        hop.header.rtnh_ifindex = new_index(hop.header.rtnh_ifindex, indexes);
    set_multipath_hops(route, hops);
    return route;
}

std::string route_text(const Route& route, const LinkNames& names) {
    const Attributes& attributes = route.attributes;
    std::string text = cat(route.header.rtm_family == AF_INET6 ? "IPv6 " : "", "route ");
    text += route.header.rtm_dst_len == 0 ? "default"
                                          : cat(ip_text(attributes.raw(RTA_DST)), '/', int{route.header.rtm_dst_len});
    if (route.header.rtm_src_len != 0)
        text += cat(" from ", ip_text(attributes.raw(RTA_SRC)), '/', int{route.header.rtm_src_len});
    if (route.header.rtm_tos != 0)
        text += cat(" tos ", int{route.header.rtm_tos});
    text += hop_text(attributes, static_cast<int>(attributes.u32(RTA_OIF)), names);
    for (const Hop& hop : multipath_hops(route))
        text += " nexthop" + hop_text(hop.attributes, hop.header.rtnh_ifindex, names);
    if (attributes.has(RTA_PREFSRC))
        text += " src " + ip_text(attributes.raw(RTA_PREFSRC));
    if (attributes.u32(RTA_PRIORITY) != 0)
        text += cat(" metric ", attributes.u32(RTA_PRIORITY));
    if (table_of(route) != RT_TABLE_MAIN)
        text += cat(" table ", table_of(route));
    return text;
}

bool is_default_route(const Route& route) {
    return route.header.rtm_dst_len == 0 && route.header.rtm_type == RTN_UNICAST && table_of(route) == RT_TABLE_MAIN;
}

bool needs_restoring(const Route& route) {
    // Multi-rail scripts tune, move and copy "proto kernel" routes. Local and broadcast routes follow their addresses.
    if (route.header.rtm_protocol == RTPROT_KERNEL)
        return route.header.rtm_type == RTN_UNICAST;
    return route.header.rtm_protocol != RTPROT_REDIRECT && !is_daemon_or_router(route.header.rtm_protocol);
}

Route as_request(Route route) {
    route.header.rtm_flags &= RTNH_F_ONLINK;
    std::vector<Hop> hops = multipath_hops(route);
    for (Hop& hop : hops)
        hop.header.rtnh_flags &= RTNH_F_ONLINK;
    set_multipath_hops(route, hops);
    const int ticks_left = from_bytes<rta_cacheinfo>(route.attributes.raw(RTA_CACHEINFO)).rta_expires;
    if (ticks_left > 0)
        route.attributes.set_u32(RTA_EXPIRES, static_cast<uint32_t>(ticks_left / sysconf(_SC_CLK_TCK) + 1));
    route.attributes.erase(RTA_CACHEINFO);
    // A route through a next-hop object is known by that alone.
    if (route.attributes.has(rta_nh_id))
        for (const uint16_t id : {RTA_OIF, RTA_GATEWAY, RTA_VIA, RTA_MULTIPATH, RTA_ENCAP, RTA_ENCAP_TYPE})
            route.attributes.erase(id);
    return route;
}

bool has_dead_hop(Route route) {
    return drop_dead_hops(route);
}

bool is_daemon_or_router(uint8_t protocol) {
    constexpr int protocols[] = {RTPROT_GATED, RTPROT_RA,   RTPROT_ZEBRA, RTPROT_BIRD, RTPROT_BABEL,
                                 RTPROT_BGP,   RTPROT_ISIS, RTPROT_OSPF,  RTPROT_RIP,  RTPROT_EIGRP};
    return contains(protocols, protocol);
}

std::string row_key(const Route& route) {
    return cat(table_of(route), ' ', int{route.header.rtm_dst_len}, ' ', int{route.header.rtm_tos}, ' ',
               route.attributes.u32(RTA_PRIORITY), ' ', route.attributes.raw(RTA_DST));
}

void add_route(const Route& route, bool first_in_row, const std::string& what) {
    const int place = first_in_row ? 0 : NLM_F_APPEND;
    try {
        send_route(route, place, what);
    } catch (const Error& error) {
        // IPv6 keeps the hops that were on other links. With none left, this would replace a stranger's route.
        if (error.code() == EEXIST && route.header.rtm_family == AF_INET6 && route.attributes.has(RTA_MULTIPATH))
            return send_route(route, NLM_F_REPLACE, what);
        // It also keeps a route whose source address went, without that source.
        if (error.code() == EEXIST && route.header.rtm_family == AF_INET6 && route.attributes.has(RTA_PREFSRC)) {
            remove_route(route, what);
            return send_route(route, place, what);
        }
        // The other hops must not be lost with a dead one.
        if (Route working = route; drop_dead_hops(working))
            attempt([&] { send_route(working, place, what); });
        throw;
    }
}

void remove_route(const Route& route, const std::string& what) {
    Netlink(NETLINK_ROUTE).request(RTM_DELROUTE, 0, as_request(route).bytes(), what);
}

void exchange_route(const Route& present, bool present_is_first, const Route& wanted, bool wanted_is_first,
                    const std::string& what) {
    // The two may not stand side by side. What makes the kernel refuse the one, such as a gateway that is out of reach
    // by now, would keep the other from returning too. So it is tried first where it takes no traffic.
    Route trial = wanted;
    trial.attributes.set_u32(RTA_PRIORITY, UINT32_MAX - 1);
    send_route(trial, NLM_F_REPLACE, what);
    remove_route(trial, what);
    remove_route(present, what);
    try {
        add_route(wanted, wanted_is_first, what);
    } catch (const Error&) {
        add_route(present, present_is_first, what);
        throw;
    }
}

std::vector<int> route_lookup(const Address& peer, const std::optional<Address>& source) {
    const uint8_t bits = peer.is_ipv4() ? 32 : 128;
    Route question{{.rtm_family = uint8_t(bits == 32 ? AF_INET : AF_INET6), .rtm_dst_len = bits}};
    // Gives the whole route: every hop, and for an address of our own the link that has it.
    question.header.rtm_flags = RTM_F_FIB_MATCH;
    question.attributes.set_raw(RTA_DST, address_bytes(peer));
    if (source && source->is_ipv4() == peer.is_ipv4()) {
        question.header.rtm_src_len = bits;
        question.attributes.set_raw(RTA_SRC, address_bytes(*source));
    }
    try {
        for (const std::string& reply : Netlink(NETLINK_ROUTE).request(RTM_GETROUTE, 0, question.bytes(), "no route"))
            return links_of(Route::parse(reply));
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): an unreachable peer is behind no link
    }
    return {};
}

} // namespace rdma_stack
