#include "restart/access/links.h"

#include "base/error.h"
#include "host/net/netdevs.h"
#include "restart/access/newer_netlink.h"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <set>

namespace rdma_stack {
namespace {

using LinkMessage = Message<ifinfomsg>;

int number_in(const Root& root, const std::string& path) {
    return parse_number<int>(root.value(path).value_or("")).value_or(0);
}

// The carrier is among the attributes.
constexpr unsigned lasting_flags = 0xffff & ~(IFF_UP | IFF_RUNNING | IFF_SLAVE);

// The link beneath it is taken to be in the same namespace.
Link parse_link(NamespaceId netns, const LinkMessage& message) {
    const auto& [header, attributes] = message;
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
              .alias = attributes.text(IFLA_IFALIAS),
              .flags = static_cast<int>(header.ifi_flags & lasting_flags),
              .attributes = lasting_attributes(attributes, (header.ifi_flags & IFF_UP) != 0).bytes(),
              .member_data =
                  lasting_member_settings(info.text(IFLA_INFO_SLAVE_KIND), info.nested(IFLA_INFO_SLAVE_DATA)).bytes()};
    if (const std::string address = attributes.raw(IFLA_ADDRESS); link.kind == "ipoib" && address.size() == 20)
        link.port_guid = address.substr(12);
    link.is_losing_carrier = (header.ifi_flags & IFF_RUNNING) != 0 && attributes.u32(IFLA_CARRIER) == 0;

    const Attributes properties = attributes.nested(ifla_prop_list);
    for (const Attributes::Item& property : properties.items())
        if (property.id() == ifla_alt_ifname)
            link.alternative_names.push_back(property.value.substr(0, property.value.find('\0')));
    std::ranges::sort(link.alternative_names);

    const uint16_t setting = lower_setting(link.kind);
    const uint32_t lower = setting != 0 ? info.nested(IFLA_INFO_DATA).u32(setting) : attributes.u32(IFLA_LINK);
    // For a pair, the attribute names the other end.
    if (lower != 0 && !contains(words("veth netkit vxcan"), link.kind))
        link.lower = {netns, static_cast<int>(lower)};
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

// For a link that stands on one in another namespace, the kernel may say neither which namespace that is nor, if the
// two indexes are equal, that there is one.
void find_lower(NetNamespaces& namespaces, Netdevs& stacking, const Attributes& attributes, Link& link) {
    if (link.kind == "ipoib") {
        link.ipoib_parent = namespaces.root().exists(netdev_path(link.name, "create_child"));
        if (!link.ipoib_parent && !link.lower)
            link.lower = link.id;
    } else if (attributes.has(IFLA_LINK_NETNSID) && link.lower) {
        const auto home = namespaces.peer(static_cast<int>(attributes.u32(IFLA_LINK_NETNSID)));
        link.lower = home ? LinkId{*home, link.lower.index} : LinkId();
    } else if (link.id.netns != 0 && contains(words("vlan macvlan macvtap ipvlan ipvtap macsec"), link.kind) &&
               stacking.lowers(link.name).empty()) {
        link.lower = {0, link.lower ? link.lower.index : link.id.index};
    }
}

std::vector<Link> links_from_kernel(NetNamespaces& namespaces, Netdevs& stacking, NamespaceId netns) {
    // Virtual functions are left out: they come from firmware, which may be stuck.
    LinkMessage question;
    question.attributes.set_u32(IFLA_EXT_MASK, RTEXT_FILTER_SKIP_STATS);
    std::vector<Link> links;
    for (const std::string& payload : Netlink(NETLINK_ROUTE).dump(RTM_GETLINK, question.bytes(), "cannot list links")) {
        const LinkMessage message = LinkMessage::parse(payload);
        find_lower(namespaces, stacking, message.attributes, links.emplace_back(parse_link(netns, message)));
    }
    return links;
}

std::vector<Link> read_namespace(NetNamespaces& namespaces, NamespaceId netns) {
    const Root& root = namespaces.root();
    Netdevs stacking(root);
    std::vector<Link> links = root.live() ? links_from_kernel(namespaces, stacking, netns) : links_from_files(root);
    std::map<std::string, LinkId> ids;
    for (const Link& link : links)
        ids[link.name] = link.id;
    for (Link& link : links) {
        if (root.link_target(netdev_path(link.name, "device"))) {
            link.bus_device = root.resolve(netdev_path(link.name, "device")).value_or("");
            link.port = number_in(root, netdev_path(link.name, "dev_port"));
            link.port_name = root.value(netdev_path(link.name, "phys_port_name")).value_or("");
        }
        link.legacy_child = link.kind == "ipoib" && root.exists(netdev_path(link.name, "parent"));
        for (const std::string& name : link.lower ? Strings() : stacking.lowers(link.name))
            if (ids.contains(name))
                link.beneath.push_back(ids.at(name));
    }
    return links;
}

// IPoIB tells only the index of a child's parent, which may be in any namespace. The two have one port's GUID.
void find_ipoib_parents(std::vector<Link>& links) {
    std::multimap<int, const Link*> parents;
    for (const Link& link : links)
        if (link.ipoib_parent)
            parents.emplace(link.id.index, &link);
    for (Link& link : links) {
        if (link.kind != "ipoib" || !link.lower)
            continue;
        link.lower.netns = 0;
        for (auto [each, end] = parents.equal_range(link.lower.index); each != end; ++each)
            if (each->second->port_guid == link.port_guid)
                link.lower = each->second->id;
    }
}

Link ask_for_link(NamespaceId netns, LinkMessage question) {
    question.attributes.set_u32(IFLA_EXT_MASK, RTEXT_FILTER_SKIP_STATS);
    const Strings replies = Netlink(NETLINK_ROUTE).request(RTM_GETLINK, 0, question.bytes(), "cannot read a link");
    return parse_link(netns, LinkMessage::parse(replies.at(0)));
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
            netns, [&] { std::ranges::move(read_namespace(namespaces, netns), std::back_inserter(links)); });
    find_ipoib_parents(links);
    for (Link& link : links)
        if (link.lower)
            link.beneath.push_back(link.lower);
    return links;
}

const Link* find_link(const std::vector<Link>& links, LinkId id) {
    const auto found = std::ranges::find(links, id, &Link::id);
    return found == links.end() ? nullptr : &*found;
}

std::vector<NamespaceId> namespaces_of(const std::vector<Link>& links) {
    std::set<NamespaceId> ids{0};
    for (const Link& link : links)
        ids.insert(link.id.netns);
    return {ids.begin(), ids.end()};
}

Link read_link(LinkId id) {
    return ask_for_link(id.netns, {{.ifi_index = id.index}});
}

Link read_link(NamespaceId netns, const std::string& name) {
    return ask_for_link(netns, {{}, Attributes().set_text(IFLA_IFNAME, name)});
}

void change_link(const Link& link, const Attributes& changes, std::string_view what) {
    send_change(link, {{}, changes}, what);
}

void change_link_kind_data(const Link& link, const Attributes& changes, std::string_view what) {
    change_link(link, Attributes().set_nested(IFLA_LINKINFO, link_info(link, changes)), what);
}

void set_alternative_name(const Link& link, const std::string& name, bool wanted) {
    LinkMessage message{{.ifi_index = link.id.index}};
    message.attributes.set_nested(ifla_prop_list, Attributes().set_text(ifla_alt_ifname, name));
    Netlink(NETLINK_ROUTE)
        .request(wanted ? rtm_newlinkprop : rtm_dellinkprop, 0, message.bytes(),
                 cat("cannot change the alternative name ", name, " of ", link.name));
}

void change_member_data(const Link& link, const Attributes& changes) {
    const Attributes info = Attributes().set_nested(IFLA_INFO_SLAVE_DATA, changes);
    change_link(link, Attributes().set_nested(IFLA_LINKINFO, info), "restore the member settings of");
}

void set_link_flag(const Link& link, unsigned flag, bool on, std::string_view what) {
    send_change(link, {{.ifi_flags = on ? flag : 0, .ifi_change = flag}}, what);
}

void set_link_up(const Link& link, bool up) {
    set_link_flag(link, IFF_UP, up, up ? "bring up" : "take down");
}

void create_link(const Link& link, const Attributes& kind_data, Attributes more) {
    more.set_text(IFLA_IFNAME, link.name).set_nested(IFLA_LINKINFO, link_info(link, kind_data));
    Netlink(NETLINK_ROUTE)
        .request(RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, LinkMessage{{}, more}.bytes(), "cannot create " + link.name);
}

} // namespace rdma_stack
