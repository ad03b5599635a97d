#include "restart/capture/net_entries.h"

#include "restart/capture/routes.h"

#include <set>
#include <sys/socket.h>

namespace rdma_stack {
namespace {

using Kind = NetEntry::Kind;
using AddressMessage = Message<ifaddrmsg>;
using Neighbour = Message<ndmsg>;

uint32_t flags_of(const AddressMessage& address) {
    return address.attributes.u32(IFA_FLAGS) | address.header.ifa_flags;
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
    if (entry.kind == Kind::neighbour)
        return {Neighbour::parse(entry.message).header.ndm_ifindex};
    return links_of(Route::parse(entry.message));
}

NetEntry with_new_indexes(NetEntry entry, const IndexMap& indexes) {
    if (entry.kind == Kind::address) {
        AddressMessage address = AddressMessage::parse(entry.message);
        address.header.ifa_index = new_index(static_cast<int>(address.header.ifa_index), indexes);
        entry.message = address.bytes();
    } else if (entry.kind == Kind::neighbour) {
        Neighbour neighbour = Neighbour::parse(entry.message);
        neighbour.header.ndm_ifindex = new_index(neighbour.header.ndm_ifindex, indexes);
        entry.message = neighbour.bytes();
    } else {
        entry.message = with_new_indexes(Route::parse(entry.message), indexes).bytes();
    }
    return entry;
}

std::string entry_text(const NetEntry& entry, const LinkNames& names) {
    if (entry.kind == Kind::route)
        return route_text(Route::parse(entry.message), names);
    const std::string link = link_text(links_of(entry).front(), names);
    if (entry.kind == Kind::neighbour)
        return cat("neighbour ", ip_text(Neighbour::parse(entry.message).attributes.raw(NDA_DST)), " on ", link);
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

bool is_default_route(const NetEntry& entry) {
    return entry.kind == Kind::route && is_default_route(Route::parse(entry.message));
}

bool is_leased(const NetEntry& entry) {
    if (entry.kind == Kind::address)
        return (flags_of(AddressMessage::parse(entry.message)) & IFA_F_PERMANENT) == 0;
    return entry.kind == Kind::route && Route::parse(entry.message).header.rtm_protocol == RTPROT_DHCP;
}

bool needs_restoring(const NetEntry& entry) {
    if (entry.kind == Kind::route)
        return needs_restoring(Route::parse(entry.message));
    if (entry.kind == Kind::neighbour)
        return (Neighbour::parse(entry.message).header.ndm_state & NUD_PERMANENT) != 0;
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
            if (message.front() != header.front())
                continue;
            // A path MTU or a redirect that was learned is listed like a route.
            if (kind == Kind::route && (from_bytes<rtmsg>(message).rtm_flags & RTM_F_CLONED) != 0)
                continue;
            const bool leads = kind == Kind::route && is_ipv4 && rows.insert(row_key(Route::parse(message))).second;
            entries.push_back({kind, std::move(message), leads});
        }
    };
    for (const uint8_t family : {uint8_t{AF_INET}, uint8_t{AF_INET6}}) {
        add(Kind::address, RTM_GETADDR, bytes_of(ifaddrmsg{.ifa_family = family}));
        add(Kind::route, RTM_GETROUTE, bytes_of(rtmsg{.rtm_family = family}));
        add(Kind::neighbour, RTM_GETNEIGH, bytes_of(ndmsg{.ndm_family = family}));
    }
    return entries;
}

void add_net_entry(const NetEntry& entry, const std::string& text) {
    const std::string what = "cannot add " + text;
    if (entry.kind == Kind::address) {
        Netlink(NETLINK_ROUTE).request(RTM_NEWADDR, NLM_F_CREATE | NLM_F_EXCL, entry.message, what);
    } else if (entry.kind == Kind::neighbour) {
        Neighbour neighbour = Neighbour::parse(entry.message);
        neighbour.attributes.erase(NDA_CACHEINFO).erase(NDA_PROBES);
        Netlink(NETLINK_ROUTE).request(RTM_NEWNEIGH, NLM_F_CREATE | NLM_F_REPLACE, neighbour.bytes(), what);
    } else {
        add_route(Route::parse(entry.message), entry.leads, what);
    }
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
