#pragma once

#include "host/net/netlink.h"
#include "restart/capture/link_managers.h"
#include "restart/capture/net_namespaces.h"

#include <map>

namespace rdma_stack {

struct LinkId {
    NamespaceId netns = 0;
    int index = 0;

    explicit operator bool() const { return index != 0; }
    auto operator<=>(const LinkId&) const = default; // NOLINT(modernize-use-nullptr): the comparison with 0 is implied
};

// A network interface, with all that it takes to find or make it again.
struct Link {
    LinkId id;
    std::string name;
    // In text order.
    Strings alternative_names;
    // "ipoib", "vlan", "bond" and so on. Empty for an Ethernet port.
    std::string kind;
    // The kind's own settings, as the kernel reported them.
    std::string kind_data;
    // The link that it was made on, and dies with: a VLAN's or an IPoIB child's parent.
    LinkId lower;
    int master = 0;

    // What identifies a port: the sysfs path of its bus device, and its number and name on that.
    std::string bus_device;
    int port = 0;
    std::string port_name;
    // An IPoIB child made through sysfs, which has files that one made through netlink lacks.
    bool legacy_child = false;

    bool up = false;
    int mtu = 0;
    int queue_length = 0;
    std::string ethernet_address;
    std::string alias;

    // These two are costly, so read_links leaves them empty.
    LinkManager manager;
    std::map<std::string, std::string> sysctls;

    // Everything that its traffic passes through next, its members too.
    std::vector<LinkId> beneath;

    bool is_port() const { return !bus_device.empty() && !lower; }
};

std::vector<Link> read_links(NetNamespaces& namespaces, const std::vector<NamespaceId>& ids);
const Link* find_link(const std::vector<Link>& links, LinkId id);
// The host's namespace, and those of these links.
std::vector<NamespaceId> namespaces_of(const std::vector<Link>& links);

// The rest work on the live host, in the namespace that the process is in, and throw Error.

// Only what netlink tells.
Link read_link(LinkId id);
// Those that may not return by themselves, with keys such as "ipv4/conf/rp_filter".
std::map<std::string, std::string> read_changed_sysctls(const Root& root, const Link& link);
std::string sysctl_path(const std::string& link, const std::string& key);

void change_link(const Link& link, const Attributes& changes, std::string_view what);
void change_link_kind_data(const Link& link, const Attributes& changes, std::string_view what);
void set_alternative_name(const Link& link, const std::string& name, bool wanted);
void set_link_up(const Link& link, bool up);
void create_link(const Link& link, const Attributes& kind_data, Attributes more);

} // namespace rdma_stack
