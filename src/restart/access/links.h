#pragma once

#include "host/modules/loaded_modules.h"
#include "restart/access/link_kinds.h"
#include "restart/access/link_managers.h"
#include "restart/access/net_namespaces.h"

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
    // The link that it was made on, or is bound to: a VLAN's or an IPoIB child's parent, a tunnel's device.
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

    // The rest of what the kernel reports, which is compared without being understood. A journal may lack these three.
    int flags = 0;
    std::string attributes;
    std::string member_data;

    // These are costly, so read_links leaves them empty.
    LinkManager manager;
    Parameters sysctls;
    Parameters attachments;
    // DCB, ethtool and the virtual functions, with keys for people. A journal of version 1 has at most the APP table.
    Parameters driver_settings;
    bool has_all_driver_settings = false;

    // Not in a journal: the GUID of an IPoIB link's port, and whether it is the parent there.
    std::string port_guid;
    bool ipoib_parent = false;
    // It has lost its carrier, and the kernel has yet to act on that.
    bool is_losing_carrier = false;
    // Everything that its traffic passes through next, its members too.
    std::vector<LinkId> beneath;

    bool is_port() const { return !bus_device.empty() && !lower; }
    bool is_saved_in_full() const { return !attributes.empty(); }
    // A copy of a host does not tell kinds.
    bool can_be_put_back() const {
        return is_port() || kind.empty() || when_lower_goes(kind) != WhenLowerGoes::unknown;
    }
    // What it is called while its own name cannot be used.
    std::string spare_name() const { return cat("restart", id.index); }
};

std::vector<Link> read_links(NetNamespaces& namespaces, const std::vector<NamespaceId>& ids);
const Link* find_link(const std::vector<Link>& links, LinkId id);
// The host's namespace, and those of these links.
std::vector<NamespaceId> namespaces_of(const std::vector<Link>& links);

// The rest work on the live host, in the namespace that the process is in, and throw Error.

// Only what netlink tells.
Link read_link(LinkId id);
Link read_link(NamespaceId netns, const std::string& name);

void change_link(const Link& link, const Attributes& changes, std::string_view what);
void change_link_kind_data(const Link& link, const Attributes& changes, std::string_view what);
void set_alternative_name(const Link& link, const std::string& name, bool wanted);
void change_member_data(const Link& link, const Attributes& changes);
void set_link_flag(const Link& link, unsigned flag, bool on, std::string_view what);
void set_link_up(const Link& link, bool up);
void create_link(const Link& link, const Attributes& kind_data, Attributes more);

} // namespace rdma_stack
