#include "restart/capture/link_tuning.h"

#include "base/retry.h"
#include "host/net/dcb.h"

#include <linux/if_bridge.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <set>

namespace rdma_stack {
namespace {

using Qdisc = Message<tcmsg>;
using LinkMessage = Message<ifinfomsg>;
// Of one namespace, by index.
using Links = std::map<int, Link*>;

// Others, such as drr and hfsc, drop every packet until they have their classes.
constexpr std::string_view simple_qdiscs[] = {"bfifo",   "cake", "clsact", "codel",   "fq",    "fq_codel",
                                              "ingress", "mq",   "netem",  "noqueue", "pfifo", "pfifo_fast",
                                              "pie",     "prio", "sfq",    "tbf"};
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

std::string handle_text(uint32_t handle) {
    if (handle == TC_H_ROOT || handle == TC_H_INGRESS)
        return handle == TC_H_ROOT ? "root" : "ingress";
    return cat(hex(handle >> 16, 1), ':', TC_H_MIN(handle) == 0 ? "" : hex(TC_H_MIN(handle), 1));
}

// A filter's options hold counters and times, so only its presence is kept.
void add_filters(Netlink& kernel, Link& link, uint32_t parent) {
    const Qdisc question{{.tcm_ifindex = link.id.index, .tcm_parent = parent}};
    for (const std::string& payload : kernel.dump(RTM_GETTFILTER, question.bytes(), "cannot list filters")) {
        const auto [header, attributes] = Qdisc::parse(payload);
        link.attachments[cat("filter ", attributes.text(TCA_KIND), " pref ", header.tcm_info >> 16, " at ",
                             handle_text(parent))];
    }
}

void add_qdiscs(const Links& links) {
    Netlink kernel(NETLINK_ROUTE);
    for (const std::string& payload : kernel.dump(RTM_GETQDISC, Qdisc().bytes(), "cannot list qdiscs")) {
        const auto [header, attributes] = Qdisc::parse(payload);
        // One without a handle is the kernel's own choice, which the link's attributes name.
        if (header.tcm_handle == 0 || !links.contains(header.tcm_ifindex))
            continue;
        Link& link = *links.at(header.tcm_ifindex);
        const std::string kind = attributes.text(TCA_KIND);
        Qdisc request{{.tcm_handle = header.tcm_handle, .tcm_parent = header.tcm_parent}};
        for (const Attributes::Item& item : attributes.items())
            if (item.id() == TCA_KIND || item.id() == TCA_OPTIONS)
                request.attributes.set_raw(item.type, item.value);
        link.attachments[cat("qdisc ", kind, ' ', handle_text(header.tcm_handle), " at ",
                             handle_text(header.tcm_parent))] = contains(simple_qdiscs, kind) ? request.bytes() : "";
        if (kind == "clsact")
            for (const uint32_t side : {TC_H_MIN_INGRESS, TC_H_MIN_EGRESS})
                add_filters(kernel, link, TC_H_MAKE(TC_H_CLSACT, side));
        else
            add_filters(kernel, link, header.tcm_handle);
    }
}

// CoDel counts in units of 1,024 ns, and rounds down both when it reports a time and when it is given one.
void round_up_codel_times(Qdisc& qdisc) {
    const std::string kind = qdisc.attributes.text(TCA_KIND);
    if (kind != "codel" && kind != "fq_codel")
        return;
    Attributes options = qdisc.attributes.nested(TCA_OPTIONS);
    const uint16_t threshold = kind == "codel" ? uint16_t{TCA_CODEL_CE_THRESHOLD} : uint16_t{TCA_FQ_CODEL_CE_THRESHOLD};
    for (const uint16_t id : {uint16_t{TCA_CODEL_TARGET}, uint16_t{TCA_CODEL_INTERVAL}, threshold})
        if (options.has(id))
            options.set_u32(id, options.u32(id) + 1);
    qdisc.attributes.set_nested(TCA_OPTIONS, options);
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
        for (const dcb_app& entry : read_dcb(link.name).dscp_entries)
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
            add_qdiscs(here.second);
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
    if (attachments.empty())
        return;
    Link now{.id = link.id};
    add_bridge_vlans({{link.id.index, &now}});
    if (const auto vlans = attachments.find(bridge_vlans);
        vlans != attachments.end() && now.attachments[bridge_vlans] != vlans->second) {
        try_to([&] { change_bridge_vlans(link, RTM_DELLINK, now.attachments[bridge_vlans]); });
        try_to([&] { change_bridge_vlans(link, RTM_SETLINK, vlans->second); });
    }

    std::vector<Qdisc> waiting;
    for (const auto& [name, message] : attachments)
        if (name.starts_with("qdisc ") && !message.empty())
            waiting.emplace_back(Qdisc::parse(message)).header.tcm_ifindex = link.id.index;
    std::ranges::for_each(waiting, round_up_codel_times);
    // One that is there is refused, and so is one whose parent is not there yet.
    const auto add = [&](const Qdisc& qdisc) {
        return try_to([&] {
            Netlink(NETLINK_ROUTE)
                .request(RTM_NEWQDISC, NLM_F_CREATE | NLM_F_EXCL, qdisc.bytes(), "cannot add a qdisc");
        });
    };
    while (std::erase_if(waiting, add) > 0) {
    }
}

} // namespace rdma_stack
