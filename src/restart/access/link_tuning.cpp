#include "restart/access/link_tuning.h"

#include "base/retry.h"
#include "host/net/dcb.h"
#include "restart/access/qdiscs.h"

#include <linux/if_bridge.h>
#include <linux/rtnetlink.h>
#include <set>

namespace rdma_stack {
namespace {

using LinkMessage = Message<ifinfomsg>;
// Of one namespace, by index.
using Links = std::map<int, Link*>;

constexpr const char* bridge_vlans = "the list of bridge VLANs";

std::string sysctl_path(const std::string& link, const std::string& key) {
    const std::size_t name_at = key.rfind('/') + 1;
    return cat("/proc/sys/net/", key.substr(0, name_at), link, '/', key.substr(name_at));
}

Parameters read_sysctls(const Root& root, const std::string& link) {
    // These have newer twins.
    const auto left_out = words("base_reachable_time retrans_time unres_qlen");
    Parameters sysctls;
    for (const char* group : {"ipv4/conf/", "ipv4/neigh/", "ipv6/conf/", "ipv6/neigh/", "mpls/conf/"})
        for (const DirectoryEntry& entry : root.entries(sysctl_path(link, group)))
            if (!contains(left_out, entry.name))
                if (const auto value = root.value(sysctl_path(link, group + entry.name)))
                    sysctls[group + entry.name] = *value;
    return sysctls;
}

void add_bridge_vlans(const Links& links) {
    LinkMessage question{{.ifi_family = AF_BRIDGE}};
    question.attributes.set_u32(IFLA_EXT_MASK, RTEXT_FILTER_BRVLAN_COMPRESSED);
    for (const std::string& payload : Netlink(NETLINK_ROUTE).dump(RTM_GETLINK, question.bytes(), "cannot list VLANs"))
        if (const auto [header, attributes] = LinkMessage::parse(payload);
            links.contains(header.ifi_index) && attributes.has(IFLA_MASTER))
            links.at(header.ifi_index)->attachments[bridge_vlans] = attributes.raw(IFLA_AF_SPEC);
}

void change_bridge_vlans(const Link& link, uint16_t type, const std::string& vlans) {
    const LinkMessage request{{.ifi_family = AF_BRIDGE, .ifi_index = link.id.index},
                              Attributes().set_raw(IFLA_AF_SPEC | NLA_F_NESTED, vlans)};
    Netlink(NETLINK_ROUTE).request(type, 0, request.bytes(), "cannot change VLANs");
}

// The RoCE settings say only whether it has entries.
void add_dscp_table(Link& link) {
    std::set<std::pair<int, int>> entries;
    try_to([&] {
        for (const dcb_app& entry : read_dcb(link.name).entries)
            if (entry.selector == IEEE_8021QAZ_APP_SEL_DSCP)
                entries.emplace(entry.protocol, entry.priority);
    });
    for (const auto& [dscp, priority] : entries)
        append(link.attachments["its DSCP table"], static_cast<char>(dscp), static_cast<char>(priority));
}

// What only another program can put back.
void add_dependants(const Root& root, const Links& links, const std::vector<const NetEntry*>& entries) {
    // A DHCP client listens through a packet socket, which stays bound to a link that is gone.
    std::set<int> listened_to;
    const std::string sockets = root.read("/proc/net/packet").value_or("");
    for (const std::string_view line : words(sockets, "\n"))
        if (const auto field = words(line); field.size() > 4)
            listened_to.insert(parse_number<int>(field[4]).value_or(0));
    std::map<Link*, int> learned_routes;
    for (const NetEntry* entry : entries) {
        for (const int index : links_of(*entry)) {
            if (!links.contains(index))
                continue;
            Link* link = links.at(index);
            if (is_learned_route(*entry))
                ++learned_routes[link];
            if (entry->kind == NetEntry::Kind::address && is_leased(*entry) && local_address(*entry).size() == 4 &&
                link->manager.name.empty() && listened_to.contains(index))
                link->attachments["the DHCP client that renews its address"];
        }
    }
    for (const auto& [link, count] : learned_routes)
        link->attachments[learned_routes_key] = cat(count);
    for (const auto& [index, link] : links)
        if (link->kind == "macvtap" || link->kind == "ipvtap")
            link->attachments["its device file"] = cat("tap", index);
}

} // namespace

void read_tuning(NetNamespaces& namespaces, const std::vector<Link*>& links, const std::vector<PlacedEntry>& entries) {
    std::map<NamespaceId, Links> links_in;
    std::map<NamespaceId, std::vector<const NetEntry*>> entries_in;
    for (Link* link : links)
        links_in[link->id.netns][link->id.index] = link;
    for (const PlacedEntry& placed : entries)
        entries_in[placed.netns].push_back(&placed.entry);
    for (const auto& here : links_in) {
        namespaces.visit_if_there(here.first, [&] {
            for (const auto& [index, link] : here.second) {
                link->sysctls = read_sysctls(namespaces.root(), link->name);
                if (link->is_port())
                    add_dscp_table(*link);
            }
            read_qdiscs(here.second);
            add_bridge_vlans(here.second);
            add_dependants(namespaces.root(), here.second, entries_in[here.first]);
        });
    }
}

void write_sysctls(const Root& root, const std::string& link, const Parameters& sysctls) {
    // Twice, since one may need or change another: stable_secret does both to addr_gen_mode.
    for (int round = 0, written = 1; round < 2 && std::exchange(written, 0) > 0; ++round) {
        for (const auto& sysctl : sysctls) {
            if (const std::string path = sysctl_path(link, sysctl.first); root.value(path) != sysctl.second) {
                try_to([&] { root.write(path, sysctl.second); });
                ++written;
            }
        }
    }
}

void write_attachments(const Link& link, const Parameters& attachments) {
    if (const auto vlans = attachments.find(bridge_vlans); vlans != attachments.end()) {
        Link now{.id = link.id};
        add_bridge_vlans({{link.id.index, &now}});
        if (now.attachments[bridge_vlans] != vlans->second) {
            try_to([&] { change_bridge_vlans(link, RTM_DELLINK, now.attachments[bridge_vlans]); });
            try_to([&] { change_bridge_vlans(link, RTM_SETLINK, vlans->second); });
        }
    }
    write_qdiscs(link.id.index, attachments);
}

} // namespace rdma_stack
