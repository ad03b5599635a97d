#include "base/error.h"
#include "host/net/netdevs.h"
#include "host/system/udev.h"
#include "restart/access/ethtool.h"
#include "restart/access/link_tuning.h"
#include "restart/access/newer_netlink.h"
#include "restart/restore/restore.h"

#include <linux/if_link.h>
#include <net/if.h>

namespace rdma_stack {
namespace {

// Of what is only compared, these can also be given to the kernel as it reported them.
constexpr uint16_t writable_attributes[] = {IFLA_BROADCAST,    IFLA_LINKMODE,     IFLA_GROUP,     IFLA_GSO_MAX_SEGS,
                                            IFLA_GSO_MAX_SIZE, ifla_gro_max_size, IFLA_PROTO_DOWN};
constexpr unsigned writable_flags[] = {IFF_NOARP, IFF_PROMISC, IFF_ALLMULTI, IFF_MULTICAST, IFF_DYNAMIC};

// IPoIB drops the kernel's network lock to change its mode, and only its sysfs file copes when it cannot take the lock
// back at once. A child that was made through netlink has no such file.
bool set_mode_through_sysfs(const Root& root, const Link& link, const Attributes::Item& setting) {
    const std::string file = netdev_path(link.name, "mode");
    if (link.kind != "ipoib" || setting.id() != IFLA_IPOIB_MODE || !root.exists(file))
        return false;
    root.write(file, from_bytes<uint16_t>(setting.value) == IPOIB_MODE_CONNECTED ? "connected\n" : "datagram\n");
    return true;
}

// A tunable is only tried. If it is refused, the comparison at the end names it.
class LinkRestorer {
public:
    LinkRestorer(Recovery& host, Strings& errors) : host_(host), errors_(errors) {}

    // Two ports may have come back with each other's names.
    void free_name(const Link& saved) {
        const Link* link = host_.now(saved);
        if (link != nullptr && link->name != saved.name &&
            std::ranges::count(host_.job.links, link->name, &Link::name) > 0)
            relocate(saved, cat("restart_", link->id.index), link->id.netns);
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

    void place_port(const Link& saved) {
        if (saved.is_port())
            place(saved);
    }

    // The kernel names these and udev may rename them, so they are looked for only once all are made.
    void create_legacy_child(const Link& saved) {
        if (!saved.legacy_child || host_.now(saved) != nullptr)
            return;
        const LinkId parent = lower_of(saved);
        const auto pkey = from_bytes<uint16_t>(Attributes::parse(saved.kind_data).raw(IFLA_IPOIB_PKEY));
        udev_has_work_ = true;
        make_unless_there(parent.netns, [&] {
            host_.root.write(netdev_path(read_link(parent).name, "create_child"), format_pkey(pkey));
        });
    }

    void place_other(const Link& saved) {
        if (!saved.is_port())
            place(saved);
    }

    // Afterwards it exists, with its name, in its namespace.
    void place(const Link& saved) {
        if (host_.now(saved) == nullptr && !saved.is_port() && !saved.legacy_child)
            create(saved);
        const Link* link = host_.now(saved);
        if (link == nullptr)
            throw Error(cat("the link ", saved.name, " did not come back"));
        if (link->name != saved.name || link->id.netns != saved.id.netns)
            take_name(saved);
        if (when_lower_goes(saved.kind) == WhenLowerGoes::dangles)
            with_fresh_link(saved, [&](Link& current) { bind_tunnel(saved, current); });
    }

    // Most options can be set only before it has members. It would take the address of the first, which may refuse
    // another once it is up. With fail_over_mac, the address is the members' to choose.
    void prepare_bond(const Link& saved) {
        if (saved.kind != "bond")
            return;
        with_fresh_link(saved, [&](Link& link) {
            set_kind_data(saved, link);
            if (link.ethernet_address != saved.ethernet_address && !saved.ethernet_address.empty() &&
                Attributes::parse(saved.kind_data).u32(IFLA_BOND_FAIL_OVER_MAC) == 0)
                attempt([&] { set_address(saved, link); });
        });
    }

    // A VXLAN keeps its MTU when the link beneath it shrinks, but cannot be given it afterwards.
    void try_mtu(const Link& saved) {
        if (when_lower_goes(saved.kind) == WhenLowerGoes::vanishes)
            attempt([&] { with_fresh_link(saved, [&](Link& link) { set_mtu(saved, link); }); });
    }

    // udev gives a new or renamed link names, a MAC address and sysctls, and ours must come after those.
    void await_udev() {
        if (!std::exchange(udev_has_work_, false))
            return;
        settle_udev();
        host_.find_links();
    }

    // Each setting is tried by itself, so that one which is refused costs no other.
    void configure(const Link& saved) {
        with_fresh_link(saved, [&](Link& link) {
            set_kind_data(saved, link);
            write_sysctls(host_.root, link.name, saved.sysctls);
            attempt(errors_, [&] { set_master(saved, link); });
            set_members(saved, link);
            const Link* master = master_of(saved);
            if (link.ethernet_address != saved.ethernet_address && (master == nullptr || master->kind != "bond"))
                attempt(errors_, [&] { set_address(saved, link); });
            attempt(errors_, [&] { set_mtu(saved, link); });
            for (const std::string& name : saved.alternative_names)
                if (!contains(link.alternative_names, name))
                    attempt(errors_, [&] { set_alternative_name(link, name, true); });
            set_tunables(saved, read_link(link.id));
            if (read_link(link.id).up != saved.up)
                attempt(errors_, [&] { set_link_up(link, saved.up); });
            // IPv6 takes the link's MTU as its own when either of the two changes.
            if (const auto mtu = saved.sysctls.find("ipv6/conf/mtu"); mtu != saved.sysctls.end())
                write_sysctls(host_.root, link.name, {*mtu});
            write_attachments(link, saved.attachments);
        });
    }

private:
    // Changing one link changes others: a parent brings its children up, and a bond sets its members' MTU.
    void with_fresh_link(const Link& saved, const std::function<void(Link&)>& work) {
        if (const int index = host_.index_of(saved.id); index != 0)
            host_.namespaces.visit(saved.id.netns, [&] {
                Link link = read_link({saved.id.netns, index});
                work(link);
            });
    }

    // Any rename may make udev give that link, as an alternative, the name that the next one needs.
    void take_name(const Link& saved) {
        try {
            return relocate(saved, saved.name, saved.id.netns);
        } catch (const Error& error) {
            if (error.code() != EEXIST)
                throw;
        }
        await_udev();
        for (const Link& other : host_.job.links)
            drop_new_alternative_names(other);
        if (host_.now(saved) != nullptr)
            relocate(saved, saved.name, saved.id.netns);
    }

    void relocate(const Link& saved, const std::string& name, NamespaceId netns) {
        const Link& link = *host_.now(saved);
        const Fd target = host_.namespaces.open(netns);
        Attributes changes;
        changes.set_text(IFLA_IFNAME, name);
        if (netns != link.id.netns)
            changes.set_u32(IFLA_NET_NS_FD, target.get());
        host_.namespaces.visit(link.id.netns, [&] {
            set_link_up(link, false);
            change_link(link, changes, "restore the name and namespace of");
        });
        look_up(saved, netns, name);
    }

    void look_up(const Link& saved, NamespaceId netns, const std::string& name) {
        udev_has_work_ = true;
        host_.namespaces.visit(netns, [&] {
            Link link = read_link(netns, name);
            if (link.kind != saved.kind)
                throw Error(cat("cannot create ", saved.name, ": another link has its name"));
            host_.found(saved, std::move(link));
        });
    }

    LinkId lower_of(const Link& saved) const {
        const LinkId lower{saved.lower.netns, host_.index_of(saved.lower)};
        if (saved.lower && !lower)
            throw Error(cat("cannot restore ", saved.name, ": the link beneath it is missing"));
        return lower;
    }

    const Link* master_of(const Link& saved) const {
        return saved.master == 0 ? nullptr : find_link(host_.job.links, {saved.id.netns, saved.master});
    }

    // networkd or ifupdown may have been quicker.
    void make_unless_there(NamespaceId netns, const std::function<void()>& make) {
        try {
            host_.namespaces.visit(netns, make);
        } catch (const Error& error) {
            if (error.code() != EEXIST && error.code() != ENOTUNIQ)
                throw;
        }
    }

    void create(const Link& saved) {
        const LinkId lower = lower_of(saved);
        Attributes data = settings_to_create(saved.kind, Attributes::parse(saved.kind_data)), more;
        // A bond turns on its IPsec offloads only if it is given its mode after it was made.
        if (saved.kind == "bond" && !has_feature(saved, "esp-hw-offload"))
            data.set_raw(IFLA_BOND_MODE, Attributes::parse(saved.kind_data).raw(IFLA_BOND_MODE));
        Link made = saved;
        const Fd target = host_.namespaces.open(saved.id.netns);
        const NamespaceId maker = lower ? lower.netns : saved.id.netns;
        if (maker != saved.id.netns) {
            more.set_u32(IFLA_NET_NS_FD, target.get());
            // The kernel looks for the name where the link is made, and the host may have an eth0 of its own.
            made.name = saved.spare_name();
        }
        if (const uint16_t setting = lower_setting(saved.kind); setting != 0)
            data.set_u32(setting, lower.index);
        else if (lower)
            more.set_u32(IFLA_LINK, lower.index);
        if (saved.kind == "macvlan" || saved.kind == "macvtap")
            more.set_raw(IFLA_ADDRESS, saved.ethernet_address);
        const Attributes attributes = Attributes::parse(saved.attributes);
        for (const uint16_t id : {IFLA_NUM_TX_QUEUES, IFLA_NUM_RX_QUEUES})
            if (attributes.has(id) && saved.kind != "ipoib")
                more.set_raw(id, attributes.raw(id));
        make_unless_there(maker, [&] { create_link(made, data, more); });
        look_up(saved, saved.id.netns, made.name);
    }

    // A tunnel forgets every setting that a change leaves out.
    void bind_tunnel(const Link& saved, const Link& link) const {
        if (const LinkId lower = lower_of(saved); lower && lower.index != link.lower.index)
            change_link_kind_data(link,
                                  Attributes::parse(link.kind_data).set_u32(lower_setting(link.kind), lower.index),
                                  "bind the tunnel");
    }

    // Other kinds have their settings from the moment that they are made.
    void set_kind_data(const Link& saved, Link& link) const {
        if (saved.kind != "bond" && saved.kind != "ipoib")
            return;
        Attributes changed =
            lasting_settings(saved.kind, Attributes::parse(saved.kind_data)).unlike(Attributes::parse(link.kind_data));
        // A parent's P_Key is the subnet manager's choice.
        if (saved.kind == "ipoib")
            changed.erase(IFLA_IPOIB_PKEY);
        for (const Attributes::Item& setting : changed.items()) {
            attempt([&] {
                if (!set_mode_through_sysfs(host_.root, link, setting))
                    change_link_kind_data(link, Attributes().set_raw(setting.type, setting.value),
                                          "restore the settings of");
            });
            link = read_link(link.id);
        }
    }

    static void set_mtu(const Link& saved, const Link& link) {
        if (link.mtu != saved.mtu)
            change_link(link, Attributes().set_u32(IFLA_MTU, saved.mtu), "set the MTU of");
    }

    static void set_tunables(const Link& saved, const Link& link) {
        const auto set = [&](const Attributes& change) { attempt([&] { change_link(link, change, "tune"); }); };
        if (link.queue_length != saved.queue_length)
            set(Attributes().set_u32(IFLA_TXQLEN, saved.queue_length));
        if (link.alias != saved.alias)
            set(Attributes().set_raw(IFLA_IFALIAS, saved.alias));
        if (!saved.is_saved_in_full())
            return;
        const Attributes attributes = Attributes::parse(saved.attributes).unlike(Attributes::parse(link.attributes));
        for (const uint16_t id : writable_attributes)
            if (attributes.has(id) && (id != IFLA_BROADCAST || !saved.ethernet_address.empty()))
                set(Attributes().set_raw(id, attributes.raw(id)));
        for (const unsigned flag : writable_flags)
            if (((saved.flags ^ link.flags) & flag) != 0)
                attempt([&] { set_link_flag(link, flag, (saved.flags & flag) != 0, "tune"); });
        const Attributes as_member = Attributes::parse(saved.member_data).unlike(Attributes::parse(link.member_data));
        for (const Attributes::Item& setting : as_member.items())
            attempt([&] { change_member_data(link, Attributes().set_raw(setting.type, setting.value)); });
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
        const Link* master = master_of(saved);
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
            if (member != 0 && std::cmp_not_equal(member, Attributes::parse(link.kind_data).u32(role)))
                attempt([&] { change_link_kind_data(link, Attributes().set_u32(role, member), "steer"); });
        }
    }

    Recovery& host_;
    Strings& errors_;
    bool udev_has_work_ = true;
};

bool lacks_port(Recovery& host) {
    host.find_links();
    return std::ranges::any_of(host.job.links,
                               [&](const Link& saved) { return saved.is_port() && host.now(saved) == nullptr; });
}

} // namespace

Strings restore_links(Recovery& host, Milliseconds patience, bool all) {
    wait_until(patience, [&] { return !lacks_port(host); });
    Strings errors;
    LinkRestorer restorer(host, errors);
    restorer.await_udev();

    // NetworkManager would disown a link that someone else made or brought up. networkd adopts one, and does not
    // make a bond again that vanished with its members.
    const std::set<LinkId> waiting = all ? std::set<LinkId>() : managed_links(host.job, network_manager);
    const std::set<LinkId> given_up = links_given_up(host.job.links);
    const auto for_each_link = [&](void (LinkRestorer::*work)(const Link&), bool waiting_ports_too) {
        for (const Link& saved : host.job.links)
            if (!given_up.contains(saved.id) && (!waiting.contains(saved.id) || (waiting_ports_too && saved.is_port())))
                attempt(errors, [&] { (restorer.*work)(saved); });
        restorer.await_udev();
    };
    for_each_link(&LinkRestorer::free_name, true);
    for_each_link(&LinkRestorer::place_port, true);
    for_each_link(&LinkRestorer::create_legacy_child, true);
    for_each_link(&LinkRestorer::place_other, true);
    for_each_link(&LinkRestorer::drop_new_alternative_names, true);
    std::for_each(host.job.links.rbegin(), host.job.links.rend(), [&](const auto& saved) {
        if (!waiting.contains(saved.id))
            restorer.try_mtu(saved);
    });
    for_each_link(&LinkRestorer::prepare_bond, false);
    for_each_link(&LinkRestorer::configure, false);
    return errors;
}

} // namespace rdma_stack
