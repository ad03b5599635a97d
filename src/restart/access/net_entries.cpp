#include "restart/access/net_entries.h"

#include "base/error.h"
#include "restart/access/newer_netlink.h"
#include "restart/access/routes.h"

#include <set>
#include <sys/socket.h>

namespace rdma_stack {
namespace {

using Kind = NetEntry::Kind;
using AddressMessage = Message<ifaddrmsg>;
using Neighbour = Message<ndmsg>;
using NextHop = Message<NextHopHeader>;

// A bridge's or a VXLAN's forwarding entry is a neighbour too, and may name these links beside its own.
constexpr uint16_t further_links[] = {NDA_MASTER, NDA_IFINDEX};

uint32_t flags_of(const AddressMessage& address) {
    return address.attributes.u32(IFA_FLAGS) | address.header.ifa_flags;
}

bool names_link(const Neighbour& neighbour, uint16_t id) {
    return neighbour.attributes.has(id) && (id == NDA_MASTER || !neighbour.attributes.has(NDA_LINK_NETNSID));
}

std::string neighbour_text(const Neighbour& neighbour) {
    const Attributes& attributes = neighbour.attributes;
    if (neighbour.header.ndm_family != AF_BRIDGE)
        return cat((neighbour.header.ndm_flags & NTF_PROXY) != 0 ? "proxy " : "", "neighbour ",
                   ip_text(attributes.raw(NDA_DST)));
    Strings digits;
    for (const char byte : attributes.raw(NDA_LLADDR))
        digits.push_back(hex(static_cast<unsigned char>(byte), 2));
    return cat("forwarding entry ", join(digits, ":"),
               attributes.has(NDA_DST) ? " dst " + ip_text(attributes.raw(NDA_DST)) : "",
               attributes.has(NDA_VLAN) ? cat(" vlan ", from_bytes<uint16_t>(attributes.raw(NDA_VLAN))) : "");
}

bool needs_restoring(const Neighbour& neighbour) {
    const ndmsg& header = neighbour.header;
    if (header.ndm_family != AF_BRIDGE)
        return (header.ndm_state & NUD_PERMANENT) != 0 || (header.ndm_flags & NTF_PROXY) != 0;
    // The others are learned, or are the addresses that a link listens to.
    return (header.ndm_state & (NUD_PERMANENT | NUD_NOARP)) != 0 && (header.ndm_flags & NTF_EXT_LEARNED) == 0 &&
           (neighbour.attributes.has(NDA_DST) || neighbour.attributes.has(NDA_MASTER));
}

Neighbour as_request(Neighbour neighbour) {
    neighbour.attributes.erase(NDA_CACHEINFO).erase(NDA_PROBES);
    if (neighbour.attributes.has(NDA_LINK_NETNSID))
        neighbour.attributes.erase(NDA_LINK_NETNSID).erase(NDA_IFINDEX);
    return neighbour;
}

NextHop as_request(NextHop object) {
    object.header.scope = 0;
    object.header.flags &= RTNH_F_ONLINK;
    object.attributes.erase(nha_op_flags);
    return object;
}

std::string lasting_bytes(NetEntry entry) {
    IndexMap no_links;
    for (const int index : links_of(entry))
        no_links[index] = 0;
    entry = with_new_indexes(std::move(entry), no_links);
    if (entry.kind == Kind::neighbour)
        return as_request(Neighbour::parse(entry.message)).bytes();
    if (entry.kind == Kind::next_hop)
        return as_request(NextHop::parse(entry.message)).bytes();
    if (entry.kind == Kind::route) {
        Route route = as_request(Route::parse(entry.message));
        route.attributes.erase(RTA_EXPIRES);
        return route.bytes();
    }
    AddressMessage address = AddressMessage::parse(entry.message);
    const uint32_t flags =
        flags_of(address) & ~(IFA_F_TENTATIVE | IFA_F_OPTIMISTIC | IFA_F_DEPRECATED | IFA_F_STABLE_PRIVACY);
    address.header.ifa_flags = 0;
    address.attributes.erase(IFA_CACHEINFO).set_u32(IFA_FLAGS, flags);
    return address.bytes();
}

} // namespace

std::string ip_text(const std::string& bytes) {
    return format_address(address_from_bytes(bytes));
}

std::string link_text(int index, const LinkNames& names) {
    const auto found = names.find(index);
    return found == names.end() ? cat("#", index) : found->second;
}

int new_index(int index, const IndexMap& indexes) {
    const auto found = indexes.find(index);
    return found == indexes.end() ? index : found->second;
}

std::vector<int> links_of(const NetEntry& entry) {
    if (entry.kind == Kind::address)
        return {static_cast<int>(AddressMessage::parse(entry.message).header.ifa_index)};
    if (entry.kind == Kind::route)
        return links_of(Route::parse(entry.message));
    if (entry.kind == Kind::next_hop) {
        const auto index = static_cast<int>(NextHop::parse(entry.message).attributes.u32(nha_oif));
        return index == 0 ? std::vector<int>() : std::vector{index};
    }
    const Neighbour neighbour = Neighbour::parse(entry.message);
    std::vector<int> links{neighbour.header.ndm_ifindex};
    for (const uint16_t id : further_links)
        if (names_link(neighbour, id))
            links.push_back(static_cast<int>(neighbour.attributes.u32(id)));
    return links;
}

NetEntry with_new_indexes(NetEntry entry, const IndexMap& indexes) {
    if (entry.kind == Kind::address) {
        AddressMessage address = AddressMessage::parse(entry.message);
        address.header.ifa_index = new_index(static_cast<int>(address.header.ifa_index), indexes);
        entry.message = address.bytes();
    } else if (entry.kind == Kind::neighbour) {
        Neighbour neighbour = Neighbour::parse(entry.message);
        neighbour.header.ndm_ifindex = new_index(neighbour.header.ndm_ifindex, indexes);
        for (const uint16_t id : further_links)
            if (names_link(neighbour, id))
                neighbour.attributes.set_u32(id, new_index(static_cast<int>(neighbour.attributes.u32(id)), indexes));
        entry.message = neighbour.bytes();
    } else if (entry.kind == Kind::next_hop) {
        NextHop object = NextHop::parse(entry.message);
        for (const int index : links_of(entry))
            object.attributes.set_u32(nha_oif, new_index(index, indexes));
        entry.message = object.bytes();
    } else {
        entry.message = with_new_indexes(Route::parse(entry.message), indexes).bytes();
    }
    return entry;
}

std::string entry_text(const NetEntry& entry, const LinkNames& names) {
    if (entry.kind == Kind::route)
        return route_text(Route::parse(entry.message), names);
    if (entry.kind == Kind::next_hop) {
        const Attributes attributes = NextHop::parse(entry.message).attributes;
        return cat("next-hop object ", next_hop_id(entry),
                   attributes.has(nha_gateway) ? " via " + ip_text(attributes.raw(nha_gateway)) : "",
                   attributes.has(nha_oif) ? " dev " + link_text(static_cast<int>(attributes.u32(nha_oif)), names) : "",
                   attributes.has(nha_group) ? " group " + join(next_hop_ids_used(entry), "/") : "");
    }
    const std::string link = link_text(links_of(entry).front(), names);
    if (entry.kind == Kind::neighbour)
        return cat(neighbour_text(Neighbour::parse(entry.message)), " on ", link);
    const int prefix = AddressMessage::parse(entry.message).header.ifa_prefixlen;
    return cat("address ", ip_text(local_address(entry)), '/', prefix, " on ", link);
}

std::string local_address(const NetEntry& entry) {
    if (entry.kind != Kind::address)
        return entry.kind == Kind::route ? Route::parse(entry.message).attributes.raw(RTA_PREFSRC) : "";
    const Attributes attributes = AddressMessage::parse(entry.message).attributes;
    return attributes.raw(attributes.has(IFA_LOCAL) ? IFA_LOCAL : IFA_ADDRESS);
}

Likeness likeness(const NetEntry& one, const NetEntry& other) {
    if (one.kind != Kind::route)
        return Likeness::protocol;
    const Route a = Route::parse(one.message), b = Route::parse(other.message);
    if (a.attributes.raw(RTA_METRICS) != b.attributes.raw(RTA_METRICS))
        return Likeness::text;
    return a.header.rtm_protocol == b.header.rtm_protocol ? Likeness::protocol : Likeness::tuning;
}

bool same_details(const NetEntry& one, const NetEntry& other) {
    return lasting_bytes(one) == lasting_bytes(other);
}

bool is_link_local_address(const NetEntry& entry) {
    return entry.kind == Kind::address &&
           AddressMessage::parse(entry.message).attributes.u32(ifa_proto) == ifaprot_kernel_ll;
}

bool is_connected_route(const NetEntry& entry) {
    const auto header = from_bytes<rtmsg>(entry.message);
    return entry.kind == Kind::route && header.rtm_protocol == RTPROT_KERNEL && header.rtm_type == RTN_UNICAST;
}

bool is_learned_route(const NetEntry& entry) {
    return entry.kind == Kind::route && is_daemon_or_router(from_bytes<rtmsg>(entry.message).rtm_protocol);
}

uint32_t next_hop_id(const NetEntry& entry) {
    return entry.kind == Kind::next_hop ? NextHop::parse(entry.message).attributes.u32(nha_id) : 0;
}

std::vector<uint32_t> next_hop_ids_used(const NetEntry& entry) {
    std::vector<uint32_t> ids;
    if (entry.kind == Kind::route) {
        if (const uint32_t id = Route::parse(entry.message).attributes.u32(rta_nh_id); id != 0)
            ids.push_back(id);
    } else if (entry.kind == Kind::next_hop) {
        // Each member is an id and a weight, in eight bytes.
        const std::string members = NextHop::parse(entry.message).attributes.raw(nha_group);
        for (std::size_t at = 0; at < members.size(); at += 8)
            ids.push_back(from_bytes<uint32_t>(std::string_view(members).substr(at)));
    }
    return ids;
}

bool is_leased(const NetEntry& entry) {
    if (entry.kind == Kind::address)
        return (flags_of(AddressMessage::parse(entry.message)) & IFA_F_PERMANENT) == 0;
    return entry.kind == Kind::route && Route::parse(entry.message).header.rtm_protocol == RTPROT_DHCP;
}

bool is_dhcp_address(const NetEntry& entry) {
    const auto header = from_bytes<ifaddrmsg>(entry.message);
    // One from a router advertisement has its subnet's prefix.
    return entry.kind == Kind::address && is_leased(entry) &&
           (header.ifa_family == AF_INET || header.ifa_prefixlen == 128);
}

uint32_t seconds_left(const NetEntry& entry) {
    return from_bytes<ifa_cacheinfo>(AddressMessage::parse(entry.message).attributes.raw(IFA_CACHEINFO)).ifa_valid;
}

bool is_pinned_neighbour(const NetEntry& entry) {
    if (entry.kind != Kind::neighbour)
        return false;
    const auto [header, attributes] = Neighbour::parse(entry.message);
    const bool is_noarp = header.ndm_state == NUD_NOARP && header.ndm_type == RTN_UNICAST;
    return header.ndm_family != AF_BRIDGE && (header.ndm_flags & NTF_EXT_LEARNED) == 0 &&
           (is_noarp || (attributes.u32(nda_flags_ext) & ntf_ext_managed) != 0);
}

bool needs_restoring(const NetEntry& entry) {
    if (entry.kind == Kind::route)
        return needs_restoring(Route::parse(entry.message));
    if (entry.kind == Kind::neighbour)
        return needs_restoring(Neighbour::parse(entry.message));
    if (entry.kind == Kind::next_hop)
        return !is_daemon_or_router(NextHop::parse(entry.message).header.protocol);
    const AddressMessage address = AddressMessage::parse(entry.message);
    return address.header.ifa_family == AF_INET || (flags_of(address) & IFA_F_TEMPORARY) == 0;
}

std::vector<NetEntry> read_net_entries() {
    Netlink kernel(NETLINK_ROUTE);
    std::vector<NetEntry> entries;
    std::set<std::string> rows;
    const auto add = [&](Kind kind, uint16_t type, const std::string& header) {
        Strings messages = kernel.dump(type, header, "cannot list addresses and routes");
        const bool is_ipv4 = header.front() == AF_INET;
        // IPv6 lists the newest address first, and prefers it as the source.
        if (kind == Kind::address && !is_ipv4)
            std::ranges::reverse(messages);
        for (std::string& message : messages) {
            // For a family that is not built in, the kernel answers with all the others.
            if (kind != Kind::next_hop && message.front() != header.front())
                continue;
            // A path MTU or a redirect that was learned is listed like a route.
            if (kind == Kind::route && (from_bytes<rtmsg>(message).rtm_flags & RTM_F_CLONED) != 0)
                continue;
            const bool is_first_in_row =
                kind == Kind::route && is_ipv4 && rows.insert(row_key(Route::parse(message))).second;
            entries.push_back({kind, std::move(message), is_first_in_row});
        }
    };
    try {
        add(Kind::next_hop, rtm_getnexthop, NextHop().bytes());
    } catch (const Error& error) {
        // Before Linux 5.3 there are none.
        if (error.code() != EOPNOTSUPP)
            throw;
    }
    for (const uint8_t family : {uint8_t{AF_INET}, uint8_t{AF_INET6}}) {
        add(Kind::address, RTM_GETADDR, bytes_of(ifaddrmsg{.ifa_family = family}));
        add(Kind::route, RTM_GETROUTE, bytes_of(rtmsg{.rtm_family = family}));
        add(Kind::neighbour, RTM_GETNEIGH, bytes_of(ndmsg{.ndm_family = family}));
        add(Kind::neighbour, RTM_GETNEIGH, bytes_of(ndmsg{.ndm_family = family, .ndm_flags = NTF_PROXY}));
    }
    add(Kind::neighbour, RTM_GETNEIGH, bytes_of(ndmsg{.ndm_family = AF_BRIDGE}));
    return entries;
}

void add_net_entry(const NetEntry& entry, const std::string& text) {
    const std::string what = "cannot add " + text;
    if (entry.kind == Kind::address) {
        Netlink(NETLINK_ROUTE).request(RTM_NEWADDR, NLM_F_CREATE | NLM_F_EXCL, entry.message, what);
    } else if (entry.kind == Kind::neighbour) {
        const Neighbour neighbour = as_request(Neighbour::parse(entry.message));
        // A VXLAN may send one address to many peers.
        const bool has_peer = neighbour.header.ndm_family == AF_BRIDGE && neighbour.attributes.has(NDA_DST);
        Netlink(NETLINK_ROUTE)
            .request(RTM_NEWNEIGH, static_cast<uint16_t>(NLM_F_CREATE | (has_peer ? NLM_F_APPEND : NLM_F_REPLACE)),
                     neighbour.bytes(), what);
    } else if (entry.kind == Kind::next_hop) {
        Netlink(NETLINK_ROUTE)
            .request(rtm_newnexthop, NLM_F_CREATE | NLM_F_REPLACE, as_request(NextHop::parse(entry.message)).bytes(),
                     what);
    } else {
        add_route(Route::parse(entry.message), entry.is_first_in_row, what);
    }
}

void remove_net_entry(const NetEntry& entry, const std::string& text) {
    if (entry.kind == Kind::address)
        Netlink(NETLINK_ROUTE).request(RTM_DELADDR, 0, entry.message, "cannot remove " + text);
    else
        remove_route(Route::parse(entry.message), "cannot remove " + text);
}

std::vector<PlacedEntry> read_entries(NetNamespaces& namespaces, const std::vector<NamespaceId>& ids) {
    std::vector<PlacedEntry> entries;
    for (const NamespaceId netns : ids)
        namespaces.visit_if_there(netns, [&] {
            for (NetEntry& entry : read_net_entries())
                entries.push_back({netns, std::move(entry)});
        });
    return entries;
}

} // namespace rdma_stack
