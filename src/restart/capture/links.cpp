#include "restart/capture/links.h"

#include "base/error.h"
#include "host/net/netdevs.h"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <net/if_arp.h>

namespace rdma_stack {
namespace {

using LinkMessage = Message<ifinfomsg>;

int number_in(const Root& root, const std::string& path) {
    return parse_number<int>(root.value(path).value_or("")).value_or(0);
}

Link parse_link(NamespaceId netns, const std::string& payload) {
    const auto [header, attributes] = LinkMessage::parse(payload);
    const Attributes info = attributes.nested(IFLA_LINKINFO);
    Link link{.id = {netns, header.ifi_index},
              .name = attributes.text(IFLA_IFNAME),
              .kind = info.text(IFLA_INFO_KIND),
              .kind_data = info.raw(IFLA_INFO_DATA),
              .master = static_cast<int>(attributes.u32(IFLA_MASTER)),
              .up = (header.ifi_flags & IFF_UP) != 0,
              .mtu = static_cast<int>(attributes.u32(IFLA_MTU)),
              .queue_length = static_cast<int>(attributes.u32(IFLA_TXQLEN)),
              .ethernet_address = header.ifi_type == ARPHRD_ETHER ? attributes.raw(IFLA_ADDRESS) : "",
              .alias = attributes.text(IFLA_IFALIAS)};

    const Attributes properties = attributes.nested(IFLA_PROP_LIST);
    for (const Attributes::Item& property : properties.items())
        if (property.id() == IFLA_ALT_IFNAME)
            link.alternative_names.push_back(property.value.substr(0, property.value.find('\0')));
    std::ranges::sort(link.alternative_names);

    const uint32_t lower =
        link.kind == "vxlan" ? Attributes::parse(link.kind_data).u32(IFLA_VXLAN_LINK) : attributes.u32(IFLA_LINK);
    const bool elsewhere = attributes.has(IFLA_LINK_NETNSID);
    // For a pair, the attribute names the other end. A container's link is taken to stand on one of the host's.
    if (link.kind != "veth" && link.kind != "netkit" && !(elsewhere && netns == 0) && lower != 0)
        link.lower = {elsewhere ? 0 : netns, static_cast<int>(lower)};
    return link;
}

// A copy of a host has no netlink. This is enough to tell which links a restart would affect.
std::vector<Link> links_from_files(const Root& root) {
    std::vector<Link> links;
    for (const std::string& name : list_netdevs(root)) {
        const bool ipoib = is_ipoib(root, name) && !is_bond(root, name);
        links.push_back({.id = {0, static_cast<int>(links.size() + 1)}, .name = name, .kind = ipoib ? "ipoib" : ""});
    }
    return links;
}

std::vector<Link> links_from_kernel(NamespaceId netns) {
    // Virtual functions are left out: they come from firmware, which may be stuck.
    LinkMessage question;
    question.attributes.set_u32(IFLA_EXT_MASK, RTEXT_FILTER_SKIP_STATS);
    std::vector<Link> links;
    for (const std::string& payload : Netlink(NETLINK_ROUTE).dump(RTM_GETLINK, question.bytes(), "cannot list links"))
        links.push_back(parse_link(netns, payload));
    return links;
}

std::vector<Link> read_namespace(const Root& root, NamespaceId netns) {
    std::vector<Link> links = root.live() ? links_from_kernel(netns) : links_from_files(root);
    Netdevs stacking(root);
    for (Link& link : links) {
        if (root.link_target(netdev_path(link.name, "device"))) {
            link.bus_device = root.resolve(netdev_path(link.name, "device")).value_or("");
            link.port = number_in(root, netdev_path(link.name, "dev_port"));
            link.port_name = root.value(netdev_path(link.name, "phys_port_name")).value_or("");
        }
        link.legacy_child = link.kind == "ipoib" && root.exists(netdev_path(link.name, "parent"));
        const Strings lowers = stacking.lowers(link.name);
        for (const Link& other : links)
            if (contains(lowers, other.name))
                link.beneath.push_back(other.id);
    }
    for (Link& link : links) {
        // IPoIB does not say that a child's parent stayed behind in the host's namespace.
        const Link* lower = find_link(links, link.lower);
        if (link.kind == "ipoib" && link.lower && (lower == nullptr || lower->kind != "ipoib" || lower->lower))
            link.lower.netns = 0;
        if (link.lower)
            link.beneath.push_back(link.lower);
    }
    return links;
}

void send_change(const Link& link, LinkMessage message, std::string_view what) {
    message.header.ifi_index = link.id.index;
    Netlink(NETLINK_ROUTE).request(RTM_NEWLINK, 0, message.bytes(), cat("cannot ", what, ' ', link.name));
}

Attributes link_info(const Link& link, const Attributes& kind_data) {
    Attributes info;
    info.set_text(IFLA_INFO_KIND, link.kind);
    return kind_data.items().empty() ? info : info.set_nested(IFLA_INFO_DATA, kind_data);
}

} // namespace

std::vector<Link> read_links(NetNamespaces& namespaces, const std::vector<NamespaceId>& ids) {
    std::vector<Link> links;
    for (const NamespaceId netns : ids)
        namespaces.visit_if_there(
            netns, [&] { std::ranges::move(read_namespace(namespaces.root(), netns), std::back_inserter(links)); });
    return links;
}

const Link* find_link(const std::vector<Link>& links, LinkId id) {
    const auto found = std::ranges::find(links, id, &Link::id);
    return found == links.end() ? nullptr : &*found;
}

std::vector<NamespaceId> namespaces_of(const std::vector<Link>& links) {
    std::vector<NamespaceId> ids{0};
    for (const Link& link : links)
        if (!contains(ids, link.id.netns))
            ids.push_back(link.id.netns);
    return ids;
}

Link read_link(LinkId id) {
    LinkMessage question{{.ifi_index = id.index}};
    question.attributes.set_u32(IFLA_EXT_MASK, RTEXT_FILTER_SKIP_STATS);
    return parse_link(id.netns,
                      Netlink(NETLINK_ROUTE).request(RTM_GETLINK, 0, question.bytes(), "cannot read a link").at(0));
}

std::string sysctl_path(const std::string& link, const std::string& key) {
    const std::size_t name_at = key.rfind('/') + 1;
    return cat("/proc/sys/net/", key.substr(0, name_at), link, '/', key.substr(name_at));
}

std::map<std::string, std::string> read_changed_sysctls(const Root& root, const Link& link) {
    std::map<std::string, std::string> sysctls;
    // The MTU follows the link's, a secret does not belong in the journal, and the rest have newer twins.
    const auto left_out = words("mtu stable_secret base_reachable_time retrans_time unres_qlen");
    for (const char* group : {"ipv4/conf/", "ipv4/neigh/", "ipv6/conf/", "ipv6/neigh/"}) {
        for (const std::string& name : root.list(sysctl_path(link.name, group))) {
            const std::string key = group + name;
            const auto value = contains(left_out, name) ? std::nullopt : root.value(sysctl_path(link.name, key));
            if (!value)
                continue;
            // NetworkManager changes these on every new link, also on one that it then leaves alone.
            if (contains(words("addr_gen_mode accept_ra disable_ipv6"), name) ||
                value != root.value(sysctl_path("default", key)))
                sysctls[key] = *value;
        }
    }
    return sysctls;
}

void change_link(const Link& link, const Attributes& changes, std::string_view what) {
    send_change(link, {{}, changes}, what);
}

void change_link_kind_data(const Link& link, const Attributes& changes, std::string_view what) {
    change_link(link, Attributes().set_nested(IFLA_LINKINFO, link_info(link, changes)), what);
}

void set_alternative_name(const Link& link, const std::string& name, bool wanted) {
    LinkMessage message{{.ifi_index = link.id.index}};
    message.attributes.set_nested(IFLA_PROP_LIST, Attributes().set_text(IFLA_ALT_IFNAME, name));
    Netlink(NETLINK_ROUTE)
        .request(wanted ? RTM_NEWLINKPROP : RTM_DELLINKPROP, 0, message.bytes(),
                 cat("cannot change the alternative name ", name, " of ", link.name));
}

void set_link_up(const Link& link, bool up) {
    send_change(link, {{.ifi_flags = up ? unsigned{IFF_UP} : 0, .ifi_change = IFF_UP}}, up ? "bring up" : "take down");
}

void create_link(const Link& link, const Attributes& kind_data, Attributes more) {
    more.set_text(IFLA_IFNAME, link.name).set_nested(IFLA_LINKINFO, link_info(link, kind_data));
    Netlink(NETLINK_ROUTE)
        .request(RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, LinkMessage{{}, more}.bytes(), "cannot create " + link.name);
}

} // namespace rdma_stack
