#include "base/error.h"
#include "host/net/netdevs.h"
#include "host/system/udev.h"
#include "restart/restore/restore.h"

#include <linux/if_link.h>
#include <linux/if_vlan.h>

namespace rdma_stack {
namespace {

// The kernel reports some settings in a form that it refuses to be given.
Attributes data_to_create(const Link& saved) {
    // Which options a bond takes depends on its mode, so they are set one by one afterwards.
    Attributes data = Attributes::parse(saved.kind == "bond" ? "" : saved.kind_data);
    if (saved.kind == "vlan") {
        const uint32_t flags = from_bytes<ifla_vlan_flags>(data.raw(IFLA_VLAN_FLAGS)).flags;
        data.set_raw(IFLA_VLAN_FLAGS, bytes_of(ifla_vlan_flags{flags, flags | VLAN_FLAG_REORDER_HDR}));
    } else if (saved.kind == "macvlan" || saved.kind == "macvtap") {
        data.erase(IFLA_MACVLAN_MACADDR_COUNT).erase(IFLA_MACVLAN_BC_QUEUE_LEN_USED);
        if (data.has(IFLA_MACVLAN_MACADDR_DATA))
            data.set_u32(IFLA_MACVLAN_MACADDR_MODE, MACVLAN_MACADDR_SET);
    } else if (saved.kind == "ipoib") {
        data.erase(IFLA_IPOIB_MODE);
    }
    return data;
}

// IPoIB drops the kernel's network lock to change its mode, and only its sysfs file copes when it cannot take the lock
// back at once. A child that was made through netlink has no such file.
bool set_mode_through_sysfs(const Root& root, const Link& link, const Attributes::Item& setting) {
    const std::string file = netdev_path(link.name, "mode");
    if (link.kind != "ipoib" || setting.id() != IFLA_IPOIB_MODE || !root.exists(file))
        return false;
    root.write(file, from_bytes<uint16_t>(setting.value) == IPOIB_MODE_CONNECTED ? "connected\n" : "datagram\n");
    return true;
}

class LinkRestorer {
public:
    explicit LinkRestorer(Recovery& host) : host_(host) {}

    // Two ports may have come back with each other's names.
    void free_name(const Link& saved) {
        const Link* link = host_.now(saved);
        if (link != nullptr && link->name != saved.name &&
            std::ranges::count(host_.job.links, link->name, &Link::name) > 0)
            relocate(*link, cat("restart", link->id.index), link->id.netns);
    }

    // udev adds a port's usual name as an alternative when it is renamed, and that may be a name that we need.
    void drop_new_alternative_names(const Link& saved) {
        if (host_.now(saved) == nullptr)
            return;
        host_.namespaces.visit(host_.now(saved)->id.netns, [&] {
            const Link link = read_link(host_.now(saved)->id);
            for (const std::string& name : link.alternative_names)
                if (!contains(saved.alternative_names, name))
                    set_alternative_name(link, name, false);
        });
    }

    // Afterwards it exists, with its name, in its namespace.
    void place(const Link& saved) {
        if (host_.now(saved) == nullptr && !saved.is_port())
            create(saved);
        const Link* link = host_.now(saved);
        if (link == nullptr)
            throw Error(cat("the link ", saved.name, " did not come back"));
        if (link->name != saved.name || link->id.netns != saved.id.netns)
            take_name(saved);
        // Most of a bond's options can be set only before it has members.
        if (saved.kind == "bond")
            in_place(saved, [&](Link& current) { set_kind_data(saved, current); });
    }

    // udev gives a new or renamed link names, a MAC address and sysctls, and ours must come after those.
    void await_udev() {
        if (!std::exchange(udev_has_work_, false))
            return;
        settle_udev();
        host_.find_links();
    }

    void configure(const Link& saved) {
        in_place(saved, [&](Link& link) {
            set_kind_data(saved, link);
            set_sysctls(saved);
            set_master(saved, link);
            set_members(saved, link);
            const Link* master = find_link(host_.job.links, {saved.id.netns, saved.master});
            if (link.ethernet_address != saved.ethernet_address && (master == nullptr || master->kind != "bond"))
                set_address(saved, link);
            if (link.mtu != saved.mtu)
                change_link(link, Attributes().set_u32(IFLA_MTU, saved.mtu), "set the MTU of");
            if (link.queue_length != saved.queue_length)
                change_link(link, Attributes().set_u32(IFLA_TXQLEN, saved.queue_length), "set the queue length of");
            if (link.alias != saved.alias)
                change_link(link, Attributes().set_raw(IFLA_IFALIAS, saved.alias), "set the alias of");
            for (const std::string& name : saved.alternative_names)
                if (!contains(link.alternative_names, name))
                    set_alternative_name(link, name, true);
            if (read_link(link.id).up != saved.up)
                set_link_up(link, saved.up);
        });
    }

private:
    // Changing one link changes others: a parent brings its children up, and a bond sets its members' MTU.
    void in_place(const Link& saved, const std::function<void(Link&)>& work) {
        if (const int index = host_.index_of(saved.id); index != 0)
            host_.namespaces.visit(saved.id.netns, [&] {
                Link link = read_link({saved.id.netns, index});
                work(link);
            });
    }

    // Any rename may make udev give that link, as an alternative, the name that the next one needs.
    void take_name(const Link& saved) {
        try {
            return relocate(*host_.now(saved), saved.name, saved.id.netns);
        } catch (const Error& error) {
            if (error.code() != EEXIST)
                throw;
        }
        await_udev();
        for (const Link& other : host_.job.links)
            drop_new_alternative_names(other);
        if (const Link* link = host_.now(saved))
            relocate(*link, saved.name, saved.id.netns);
    }

    void relocate(const Link& link, const std::string& name, NamespaceId netns) {
        const Fd target = host_.namespaces.open(netns);
        Attributes changes;
        changes.set_text(IFLA_IFNAME, name);
        if (netns != link.id.netns)
            changes.set_u32(IFLA_NET_NS_FD, target.get());
        host_.namespaces.visit(link.id.netns, [&] {
            set_link_up(link, false);
            change_link(link, changes, "restore the name and namespace of");
        });
        udev_has_work_ = true;
        host_.find_links();
    }

    void create(const Link& saved) {
        const LinkId lower{saved.lower.netns, host_.index_of(saved.lower)};
        if (saved.lower && !lower)
            throw Error(cat("cannot create ", saved.name, ": the link beneath it is missing"));
        Attributes data = data_to_create(saved), more;
        const Fd target = host_.namespaces.open(saved.id.netns);
        const NamespaceId maker = lower ? lower.netns : saved.id.netns;
        if (maker != saved.id.netns)
            more.set_u32(IFLA_NET_NS_FD, target.get());
        if (saved.kind == "vxlan")
            data.set_u32(IFLA_VXLAN_LINK, lower.index);
        else if (lower)
            more.set_u32(IFLA_LINK, lower.index);
        if (saved.kind == "macvlan" || saved.kind == "macvtap")
            more.set_raw(IFLA_ADDRESS, saved.ethernet_address);
        try {
            host_.namespaces.visit(maker, [&] {
                if (saved.legacy_child)
                    host_.root.write(netdev_path(read_link(lower).name, "create_child"),
                                     format_pkey(from_bytes<uint16_t>(data.raw(IFLA_IPOIB_PKEY))));
                else
                    create_link(saved, data, more);
            });
        } catch (const Error& error) {
            // networkd or ifupdown may have been quicker.
            if (error.code() != EEXIST && error.code() != ENOTUNIQ)
                throw;
        }
        // udev may rename a link that the kernel named.
        if (saved.legacy_child)
            settle_udev();
        udev_has_work_ = true;
        host_.find_links();
    }

    void set_kind_data(const Link& saved, Link& link) const {
        const Attributes changed = changed_kind_data(saved, link);
        for (const Attributes::Item& setting : changed.items()) {
            if (!set_mode_through_sysfs(host_.root, link, setting))
                change_link_kind_data(link, Attributes().set_raw(setting.type, setting.value),
                                      "restore the settings of");
            link = read_link(link.id);
        }
    }

    void set_sysctls(const Link& saved) const {
        for (const auto& [key, value] : saved.sysctls)
            if (host_.root.value(sysctl_path(saved.name, key)) != value)
                host_.root.write(sysctl_path(saved.name, key), value);
    }

    static void set_address(const Link& saved, const Link& link) {
        const Attributes address = Attributes().set_raw(IFLA_ADDRESS, saved.ethernet_address);
        try {
            change_link(link, address, "set the MAC address of");
        } catch (const Error& error) {
            if (error.code() != EBUSY)
                throw;
            set_link_up(link, false);
            change_link(link, address, "set the MAC address of");
        }
    }

    void set_master(const Link& saved, Link& link) const {
        const Link* master = find_link(host_.job.links, {saved.id.netns, saved.master});
        // Open vSwitch and teamd take their members back themselves.
        if (master == nullptr || master->kind == "openvswitch" || master->kind == "team")
            return;
        if (const int index = host_.index_of(master->id); index != 0 && index != link.master) {
            if (master->kind == "bond")
                set_link_up(link, false);
            change_link(link, Attributes().set_u32(IFLA_MASTER, index), cat("give ", master->name, " its member"));
            link = read_link(link.id);
        }
    }

    void set_members(const Link& saved, const Link& link) const {
        if (saved.kind != "bond")
            return;
        for (const uint16_t role : {uint16_t{IFLA_BOND_PRIMARY}, uint16_t{IFLA_BOND_ACTIVE_SLAVE}}) {
            const int member =
                host_.index_of({saved.id.netns, static_cast<int>(Attributes::parse(saved.kind_data).u32(role))});
            // The bond refuses a member that has no carrier yet, and chooses for itself.
            Strings refusals;
            if (member != 0 && std::cmp_not_equal(member, Attributes::parse(link.kind_data).u32(role)))
                attempt(refusals, [&] { change_link_kind_data(link, Attributes().set_u32(role, member), "steer"); });
        }
    }

    Recovery& host_;
    bool udev_has_work_ = true;
};

} // namespace

bool lacks_port(Recovery& host) {
    host.find_links();
    return std::ranges::any_of(host.job.links,
                               [&](const Link& saved) { return saved.is_port() && host.now(saved) == nullptr; });
}

Strings restore_links(Recovery& host, Milliseconds patience, bool all) {
    wait_until(patience, [&] { return !lacks_port(host); });
    LinkRestorer restorer(host);
    restorer.await_udev();

    // NetworkManager would disown a link that someone else made or brought up. networkd adopts one, and does not
    // make a bond again that vanished with its members.
    const std::set<LinkId> waiting = all ? std::set<LinkId>() : managed_links(host.job, network_manager);
    Strings errors;
    const auto for_each_link = [&](void (LinkRestorer::*work)(const Link&), bool waiting_ports_too) {
        for (const Link& saved : host.job.links)
            if (!waiting.contains(saved.id) || (waiting_ports_too && saved.is_port()))
                attempt(errors, [&] { (restorer.*work)(saved); });
        restorer.await_udev();
    };
    for_each_link(&LinkRestorer::free_name, true);

    for_each_link(&LinkRestorer::place, true);
    for_each_link(&LinkRestorer::drop_new_alternative_names, true);
    for_each_link(&LinkRestorer::configure, false);
    return errors;
}

} // namespace rdma_stack
