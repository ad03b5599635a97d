#include "host/net_entries.h"

#include "base/error.h"
#include "host/netlink.h"

#include <arpa/inet.h>
#include <linux/rtnetlink.h>

namespace rdma_stack {
namespace {

using Kind = NetEntry::Kind;
using Address = Message<ifaddrmsg>;
using Route = Message<rtmsg>;
using Neighbour = Message<ndmsg>;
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

uint32_t flags_of(const Address& address) {
    return address.attributes.u32(IFA_FLAGS) | address.header.ifa_flags;
}

std::string link_text(int index, const LinkNames& names) {
    const auto found = names.find(index);
    return found == names.end() ? cat("#", index) : found->second;
}

std::string hop_text(const Attributes& hop, int index, const LinkNames& names) {
    const std::string via = hop.raw(RTA_VIA);
    const std::string gateway = via.size() > sizeof(rtvia) ? via.substr(sizeof(rtvia)) : hop.raw(RTA_GATEWAY);
    return cat(gateway.empty() ? "" : " via " + ip_text(gateway), index == 0 ? "" : " dev " + link_text(index, names));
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

bool route_needs_restoring(const Route& route) {
    const rtmsg& header = route.header;
    if ((header.rtm_flags & RTM_F_CLONED) != 0)
        return false;
    // Multi-rail scripts copy "proto kernel" routes into tables of their own, so not all of them come back.
    if (header.rtm_protocol == RTPROT_KERNEL)
        return header.rtm_type == RTN_UNICAST && (header.rtm_family == AF_INET || table_of(route) != RT_TABLE_MAIN);
    constexpr int not_ours[] = {RTPROT_REDIRECT, RTPROT_GATED, RTPROT_RA,   RTPROT_ZEBRA, RTPROT_BIRD, RTPROT_BABEL,
                                RTPROT_BGP,      RTPROT_ISIS,  RTPROT_OSPF, RTPROT_RIP,   RTPROT_EIGRP};
    return !contains(not_ours, header.rtm_protocol);
}

// The kernel reports state, such as "link down", that it refuses to be told.
Route as_request(Route route) {
    route.header.rtm_flags &= RTNH_F_ONLINK;
    std::vector<Hop> hops = multipath_hops(route);
    for (Hop& hop : hops)
        hop.header.rtnh_flags &= RTNH_F_ONLINK;
    set_multipath_hops(route, hops);
    const int ticks_left = from_bytes<rta_cacheinfo>(route.attributes.raw(RTA_CACHEINFO)).rta_expires;
    if (ticks_left > 0)
        route.attributes.set_u32(RTA_EXPIRES, static_cast<uint32_t>(ticks_left / sysconf(_SC_CLK_TCK) + 1));
    // A next-hop object goes with its link. The route also spells out the hop, and that is what we put back.
    route.attributes.erase(RTA_CACHEINFO).erase(RTA_NH_ID);
    return route;
}

} // namespace

std::vector<int> links_of(const NetEntry& entry) {
    if (entry.kind == Kind::address)
        return {static_cast<int>(Address::parse(entry.message).header.ifa_index)};
    if (entry.kind == Kind::neighbour)
        return {Neighbour::parse(entry.message).header.ndm_ifindex};
    const Route route = Route::parse(entry.message);
    std::vector<int> links;
    if (route.attributes.has(RTA_OIF))
        links.push_back(static_cast<int>(route.attributes.u32(RTA_OIF)));
    for (const Hop& hop : multipath_hops(route))
        links.push_back(hop.header.rtnh_ifindex);
    return links;
}

NetEntry with_new_indexes(const NetEntry& entry, const IndexMap& indexes) {
    const auto renumber = [&](auto& index) {
        if (const auto found = indexes.find(static_cast<int>(index)); found != indexes.end())
            index = found->second;
    };
    if (entry.kind == Kind::address) {
        Address address = Address::parse(entry.message);
        renumber(address.header.ifa_index);
        return {entry.kind, address.bytes()};
    }
    if (entry.kind == Kind::neighbour) {
        Neighbour neighbour = Neighbour::parse(entry.message);
        renumber(neighbour.header.ndm_ifindex);
        return {entry.kind, neighbour.bytes()};
    }
    Route route = Route::parse(entry.message);
    if (uint32_t index = route.attributes.u32(RTA_OIF); index != 0) {
        renumber(index);
        route.attributes.set_u32(RTA_OIF, index);
    }
    std::vector<Hop> hops = multipath_hops(route);
    for (Hop& hop : hops)
        renumber(hop.header.rtnh_ifindex);
    set_multipath_hops(route, hops);
    return {entry.kind, route.bytes()};
}

std::string entry_text(const NetEntry& entry, const LinkNames& names) {
    if (entry.kind == Kind::route)
        return route_text(Route::parse(entry.message), names);
    const std::string link = link_text(links_of(entry).front(), names);
    if (entry.kind == Kind::neighbour)
        return cat("neighbour ", ip_text(Neighbour::parse(entry.message).attributes.raw(NDA_DST)), " on ", link);
    const int prefix = Address::parse(entry.message).header.ifa_prefixlen;
    return cat("address ", ip_text(local_address(entry)), '/', prefix, " on ", link);
}

std::string local_address(const NetEntry& entry) {
    if (entry.kind != Kind::address)
        return entry.kind == Kind::route ? Route::parse(entry.message).attributes.raw(RTA_PREFSRC) : "";
    const Attributes attributes = Address::parse(entry.message).attributes;
    return attributes.raw(attributes.has(IFA_LOCAL) ? IFA_LOCAL : IFA_ADDRESS);
}

bool is_default_route(const NetEntry& entry) {
    if (entry.kind != Kind::route)
        return false;
    const Route route = Route::parse(entry.message);
    return route.header.rtm_dst_len == 0 && route.header.rtm_type == RTN_UNICAST && table_of(route) == RT_TABLE_MAIN;
}

bool is_leased(const NetEntry& entry) {
    if (entry.kind == Kind::address)
        return (flags_of(Address::parse(entry.message)) & IFA_F_PERMANENT) == 0;
    return entry.kind == Kind::route && Route::parse(entry.message).header.rtm_protocol == RTPROT_DHCP;
}

bool needs_restoring(const NetEntry& entry) {
    if (entry.kind == Kind::route)
        return route_needs_restoring(Route::parse(entry.message));
    if (entry.kind == Kind::neighbour)
        return (Neighbour::parse(entry.message).header.ndm_state & NUD_PERMANENT) != 0;
    const Address address = Address::parse(entry.message);
    return address.header.ifa_family == AF_INET || (flags_of(address) & IFA_F_TEMPORARY) == 0;
}

std::vector<NetEntry> read_net_entries() {
    Netlink kernel(NETLINK_ROUTE);
    std::vector<NetEntry> entries;
    const auto add = [&](Kind kind, uint16_t type, const std::string& header) {
        for (std::string& message : kernel.dump(type, header, "cannot list addresses and routes"))
            // For a family that is not built in, the kernel answers with all the others.
            if (message.front() == header.front())
                entries.push_back({kind, std::move(message)});
    };
    for (const uint8_t family : {uint8_t{AF_INET}, uint8_t{AF_INET6}}) {
        add(Kind::address, RTM_GETADDR, bytes_of(ifaddrmsg{.ifa_family = family}));
        add(Kind::route, RTM_GETROUTE, bytes_of(rtmsg{.rtm_family = family}));
        add(Kind::neighbour, RTM_GETNEIGH, bytes_of(ndmsg{.ndm_family = family}));
    }
    return entries;
}

void add_net_entry(const NetEntry& entry, const std::string& text) {
    Netlink kernel(NETLINK_ROUTE);
    const std::string what = "cannot add " + text;
    if (entry.kind == Kind::address) {
        kernel.request(RTM_NEWADDR, NLM_F_CREATE | NLM_F_EXCL, entry.message, what);
    } else if (entry.kind == Kind::neighbour) {
        Neighbour neighbour = Neighbour::parse(entry.message);
        neighbour.attributes.erase(NDA_CACHEINFO).erase(NDA_PROBES);
        kernel.request(RTM_NEWNEIGH, NLM_F_CREATE | NLM_F_REPLACE, neighbour.bytes(), what);
    } else {
        const Route route = as_request(Route::parse(entry.message));
        // IPv6 keeps the hops that were on other links.
        const bool partly_there = route.header.rtm_family == AF_INET6 && route.attributes.has(RTA_MULTIPATH);
        kernel.request(RTM_NEWROUTE, NLM_F_CREATE | (partly_there ? NLM_F_REPLACE : NLM_F_APPEND), route.bytes(), what);
    }
}

std::vector<int> route_lookup(const std::string& peer, const std::string& source) {
    const auto bits = static_cast<uint8_t>(peer.size() * 8);
    Route question{{.rtm_family = uint8_t(bits == 32 ? AF_INET : AF_INET6), .rtm_dst_len = bits}};
    // Gives the whole route: every hop, and for an address of our own the link that has it.
    question.header.rtm_flags = RTM_F_FIB_MATCH;
    question.attributes.set_raw(RTA_DST, peer);
    if (source.size() == peer.size()) {
        question.header.rtm_src_len = bits;
        question.attributes.set_raw(RTA_SRC, source);
    }
    try {
        for (const std::string& reply : Netlink(NETLINK_ROUTE).request(RTM_GETROUTE, 0, question.bytes(), "no route"))
            return links_of({Kind::route, reply});
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): an unreachable peer is behind no link
    }
    return {};
}

std::string ip_bytes(const std::string& text) {
    const std::string address = text.substr(0, text.find('%'));
    if (in_addr four{}; inet_pton(AF_INET, address.c_str(), &four) == 1)
        return bytes_of(four);
    in6_addr six{};
    if (inet_pton(AF_INET6, address.c_str(), &six) != 1)
        return "";
    return bytes_of(six).substr(IN6_IS_ADDR_V4MAPPED(&six) ? 12 : 0);
}

std::string ip_text(const std::string& bytes) {
    char text[INET6_ADDRSTRLEN] = "?";
    if (bytes.size() == sizeof(in_addr) || bytes.size() == sizeof(in6_addr))
        inet_ntop(bytes.size() == sizeof(in_addr) ? AF_INET : AF_INET6, bytes.data(), text, sizeof text);
    return text;
}

} // namespace rdma_stack
