#include "restart/access/link_tuning.h"

#include "base/retry.h"
#include "host/net/netdevs.h"
#include "restart/access/dcb_settings.h"
#include "restart/access/ethtool.h"
#include "restart/access/qdiscs.h"
#include "restart/access/setting_files.h"
#include "restart/access/virtual_functions.h"

#include <linux/if_bridge.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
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

// The files of all queues are one value for each name.
void add_queue_settings(const Root& root, Link& port) {
    const std::string queues = netdev_path(port.name, "queues");
    for (const std::string& queue : root.list(queues))
        for (const std::string_view file :
             words(queue.starts_with("rx") ? "rps_cpus rps_flow_cnt" : "xps_cpus tx_maxrate"))
            if (const auto value = root.value(cat(queues, '/', queue, '/', file)))
                append(port.driver_settings[cat(file, " of its queues")], *value, '\n');
}

void add_driver_settings(const Root& root, const Links& links) {
    std::vector<Link*> all;
    for (const auto& each : links) {
        Link& link = *all.emplace_back(each.second);
        link.driver_settings.clear();
        link.has_all_driver_settings = true;
        if (!link.is_port())
            continue;
        // A card that does not answer is just what an admin wants to restart.
        Strings errors;
        attempt(errors, [&] { add_dcb_settings(link); });
        attempt(errors, [&] { add_function_settings(root, link); });
        if (!errors.empty())
            link.driver_settings[unread_settings_key] = join(errors, "; ");
        add_sysfs_settings(root, netdev_path(link.name, ""), link.driver_settings);
        add_queue_settings(root, link);
    }
    add_ethtool_settings(root, all);
}

// The words of each line of a table in /proc/net.
std::vector<Strings> read_table(const Root& root, const char* name, std::size_t least_words) {
    std::vector<Strings> rows;
    const std::string table = root.read(cat("/proc/net/", name), 64 << 20).value_or("");
    for (const std::string_view line : words(table, "\n"))
        if (const auto field = words(line); field.size() >= least_words)
            rows.emplace_back(field.begin(), field.end());
    return rows;
}

// dhclient listens through a packet socket on the link. Others have only the client's UDP port, 68 or 546.
bool may_have_dhcp_client(const Root& root, int index) {
    const auto is_on_link = [&](const Strings& row) { return row[4] == cat(index); };
    const auto is_on_port = [](const Strings& row) { return row[1].ends_with(":0044") || row[1].ends_with(":0222"); };
    return std::ranges::any_of(read_table(root, "packet", 5), is_on_link) ||
           std::ranges::any_of(read_table(root, "udp", 2), is_on_port) ||
           std::ranges::any_of(read_table(root, "udp6", 2), is_on_port);
}

bool uses_arp(const Link& link) {
    return (link.kind == "ipoib" || !link.ethernet_address.empty()) &&
           (link.flags & (IFF_NOARP | IFF_POINTOPOINT)) == 0;
}

// What only another program or a person can put back.
void add_dependants(const Root& root, const Links& links, const std::vector<const NetEntry*>& entries) {
    std::map<Link*, int> learned_routes;
    for (const NetEntry* entry : entries) {
        for (const int index : links_of(*entry)) {
            if (!links.contains(index))
                continue;
            Link* link = links.at(index);
            if (is_learned_route(*entry))
                ++learned_routes[link];
            if (is_dhcp_address(*entry) && link->manager.name.empty() && may_have_dhcp_client(root, index))
                link->attachments[dhcp_client_key];
            if (is_pinned_neighbour(*entry) && uses_arp(*link))
                link->attachments[entry_text(*entry, {{index, link->name}})];
        }
    }
    for (const auto& [link, count] : learned_routes)
        link->attachments[learned_routes_key] = cat(count);
    for (const auto& [index, link] : links)
        if (link->kind == "macvtap" || link->kind == "ipvtap")
            link->attachments["its device file"] = cat("tap", index);
    // The fourth word is 1 for an address from `ip maddr add`. The others belong to sockets.
    for (const Strings& row : read_table(root, "dev_mcast", 5))
        if (const int index = parse_number<int>(row[0]).value_or(0); links.contains(index) && row[3] != "0")
            links.at(index)->attachments["the multicast address " + row[4]];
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
            for (const auto& [index, link] : here.second)
                link->sysctls = read_sysctls(namespaces.root(), link->name);
            add_driver_settings(namespaces.root(), here.second);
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
                attempt([&] { root.write(path, sysctl.second); });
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
            attempt([&] { change_bridge_vlans(link, RTM_DELLINK, now.attachments[bridge_vlans]); });
            attempt([&] { change_bridge_vlans(link, RTM_SETLINK, vlans->second); });
        }
    }
    write_qdiscs(link.id.index, attachments);
}

} // namespace rdma_stack
