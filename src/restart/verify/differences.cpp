#include "restart/verify/differences.h"

#include "restart/access/dcb_settings.h"
#include "restart/access/ethtool.h"
#include "restart/access/generic_netlink.h"
#include "restart/access/link_tuning.h"
#include "restart/access/newer_netlink.h"
#include "restart/access/setting_files.h"
#include "restart/access/virtual_functions.h"

#include <linux/if_link.h>
#include <net/if.h>

namespace rdma_stack {
namespace {

using Names = std::map<unsigned, const char*>;

// Only for the wording. What has no name here is compared all the same, and called by its number.
const char* attribute_name(unsigned id) {
    const Names names{{IFLA_BROADCAST, "broadcast address"},
                      {IFLA_QDISC, "root qdisc"},
                      {IFLA_CARRIER, "carrier"},
                      {IFLA_LINKMODE, "link mode"},
                      {IFLA_GROUP, "group"},
                      {IFLA_AF_SPEC, "IPv6 token"},
                      {IFLA_XDP, "XDP program"},
                      {IFLA_PROTO_DOWN, "protodown"},
                      {IFLA_NUM_TX_QUEUES, "numtxqueues"},
                      {IFLA_NUM_RX_QUEUES, "numrxqueues"},
                      {IFLA_GSO_MAX_SEGS, "gso_max_segs"},
                      {IFLA_GSO_MAX_SIZE, "gso_max_size"},
                      {ifla_gro_max_size, "gro_max_size"}};
    return names.contains(id) ? names.at(id) : nullptr;
}

Parameters as_facts(const Attributes& attributes, const std::string& whose) {
    Parameters facts;
    for (const Attributes::Item& item : attributes.items()) {
        const char* name = whose.empty() ? attribute_name(item.id()) : nullptr;
        std::string& value =
            facts[name != nullptr ? name : cat(whose, whose.empty() ? "" : " ", "attribute ", item.id())];
        if (name != nullptr && item.id() == IFLA_QDISC)
            value = attributes.text(IFLA_QDISC);
        else
            value += attribute_text(item);
    }
    return facts;
}

Parameters settings_of(const Link& link) {
    Attributes settings = lasting_settings(link.kind, Attributes::parse(link.kind_data));
    return as_facts(link.kind == "ipoib" ? settings.erase(IFLA_IPOIB_MODE) : settings, link.kind);
}

Parameters facts_of(const Link& link) {
    Parameters facts = link.attachments;
    // That it is there does not show that it works.
    facts.erase(dhcp_client_key);
    facts.merge(as_facts(Attributes::parse(link.attributes), ""));
    facts.merge(as_facts(Attributes::parse(link.member_data), "member"));
    const Names flags{
        {IFF_PROMISC, "promisc"}, {IFF_ALLMULTI, "allmulticast"}, {IFF_NOARP, "noarp"}, {IFF_MULTICAST, "multicast"}};
    for (unsigned flag = 1; flag <= 0xffff; flag <<= 1)
        facts[flags.contains(flag) ? flags.at(flag) : "flag 0x" + hex(flag, 1)] =
            (link.flags & flag) != 0 ? "on" : "off";
    return facts;
}

constexpr const char* other_address = "another MAC address";

// Traffic depends on the bond's address, and the bond decides those of its members.
bool has_its_bonds_address_back(const std::vector<Link>& all_saved, const LinkMatches& matches, const Link& saved) {
    const Link* master = saved.master == 0 ? nullptr : find_link(all_saved, {saved.id.netns, saved.master});
    const auto bond = master != nullptr && master->kind == "bond" ? matches.find(master->id) : matches.end();
    return bond != matches.end() && bond->second->ethernet_address == master->ethernet_address;
}

Strings essential_differences(const std::vector<Link>& all_saved, const LinkMatches& matches, const Link& saved) {
    const Link& link = *matches.at(saved.id);
    Strings differences;
    const auto note = [&](bool same, const auto&... text) {
        if (!same)
            differences.push_back(cat(text...));
    };
    const Link* master = saved.master == 0 ? nullptr : find_link(all_saved, {saved.id.netns, saved.master});
    note(link.name == saved.name, "named ", link.name);
    note(link.id.netns == saved.id.netns, "in another namespace");
    note(link.up == saved.up, link.up ? "up, not down" : "down, not up");
    note(link.mtu == saved.mtu, "MTU ", link.mtu, ", not ", saved.mtu);
    for (const std::string& name : saved.alternative_names)
        note(contains(link.alternative_names, name), "no alternative name ", name);
    note(link.ethernet_address == saved.ethernet_address || has_its_bonds_address_back(all_saved, matches, saved),
         other_address);
    if (master != nullptr)
        note(link.master != 0 && link.master == index_now(all_saved, matches, master->id), "no member of ",
             master->name);
    if (const auto lower = matches.find(saved.lower); lower != matches.end())
        note(link.lower == lower->second->id, "not bound to ", lower->second->name);
    const auto is_connected = [](const Link& each) {
        return from_bytes<uint16_t>(Attributes::parse(each.kind_data).raw(IFLA_IPOIB_MODE)) == IPOIB_MODE_CONNECTED;
    };
    if (saved.kind == "ipoib")
        note(is_connected(link) == is_connected(saved),
             is_connected(saved) ? "datagram mode, not connected" : "connected mode, not datagram");
    return differences;
}

// Such as "rx-gro off, rx-lro on".
std::string flag_changes(std::string_view before, std::string_view now) {
    const auto were_on = words(before), are_on = words(now);
    Strings changes;
    for (const std::string_view flag : were_on)
        if (!contains(are_on, flag))
            changes.push_back(cat(flag, " off"));
    for (const std::string_view flag : are_on)
        if (!contains(were_on, flag))
            changes.push_back(cat(flag, " on"));
    return join(changes, ", ");
}

// An attribute that we have no name for is not written.
bool is_put_back(std::string_view key) {
    return (key.starts_with(dcb_key_prefix) || key.starts_with(function_key_prefix)) &&
           key.find(" attribute ") == std::string_view::npos;
}

} // namespace

DriverDifferences driver_differences(const Parameters& wanted, bool wanted_is_whole, const Link& now) {
    Parameters before = wanted, found = now.driver_settings;
    DriverDifferences differences;
    for (const auto& [key, value] : wanted) {
        if (!is_put_back(key))
            continue;
        const bool differs = !found.contains(key) || found[key] != value;
        if (differs && key == app_table_key && found.contains(key) &&
            with_listed_code_points(value, found[key]) == found[key])
            differences.changed.push_back(key + " now lists every code point");
        else if (differs)
            differences.not_back.push_back(key);
        before.erase(key);
        found.erase(key);
    }
    if (!wanted_is_whole)
        return differences;
    std::ranges::move(fact_differences(before, found), std::back_inserter(differences.changed));
    if (now.is_port() && !wanted.contains(ethtool_features_key) && !found.contains(ethtool_features_key))
        differences.changed.emplace_back(
            "perhaps its ethtool settings, which this kernel does not report over netlink");
    return differences;
}

Strings fact_differences(const Parameters& before, const Parameters& now) {
    const auto can_show = [](const std::string& text) { return !text.empty() && printable(text) == text; };
    const bool before_is_whole = !before.contains(unread_settings_key),
               now_is_whole = !now.contains(unread_settings_key);
    Strings differences;
    for (const auto& [name, value] : before) {
        const auto found = now.find(name);
        // What was not read need not be gone, or new.
        if (name == unread_settings_key || (found == now.end() && !now_is_whole))
            continue;
        if (found == now.end())
            differences.push_back(name + " is gone");
        else if (found->second != value && value.starts_with(flags_prefix) && name.starts_with("ethtool "))
            differences.push_back(cat(name, ": ", flag_changes(value, found->second)));
        else if (found->second != value && can_show(value) && can_show(found->second) && !name.ends_with("secret"))
            differences.push_back(cat(name, ": ", value, " -> ", found->second));
        else if (found->second != value)
            differences.push_back(name + " differs");
    }
    for (const auto& [name, value] : now)
        if (!before.contains(name) && name != unread_settings_key && before_is_whole)
            differences.push_back(name + " is new");
    if (!before_is_whole || !now_is_whole)
        differences.push_back(
            cat(unread_settings_key, " (", (now_is_whole ? before : now).at(unread_settings_key), ')'));
    return differences;
}

LinkDifferences link_differences(const std::vector<Link>& all_saved, const LinkMatches& matches, const Link& saved) {
    const Link& link = *matches.at(saved.id);
    const auto tunables_of = [&](const Link& each, int primary) {
        Parameters tunables = settings_of(each);
        tunables["queue length"] = cat(each.queue_length);
        tunables["alias"] = each.alias;
        if (saved.kind == "bond")
            tunables["the index of the primary member"] = cat(primary);
        // An older journal has only some of the sysctls, and none of the rest.
        for (const auto& [key, value] : each.sysctls)
            if (saved.is_saved_in_full() || saved.sysctls.contains(key))
                tunables["sysctl " + key] = value;
        if (saved.is_saved_in_full())
            tunables.merge(facts_of(each));
        return tunables;
    };
    const auto primary_of = [](const Link& each) {
        return static_cast<int>(Attributes::parse(each.kind_data).u32(IFLA_BOND_PRIMARY));
    };
    const int primary = saved.kind == "bond" ? index_now(all_saved, matches, {saved.id.netns, primary_of(saved)}) : 0;
    Strings changed = fact_differences(tunables_of(saved, primary), tunables_of(link, primary_of(link)));
    if (link.ethernet_address != saved.ethernet_address && has_its_bonds_address_back(all_saved, matches, saved))
        changed.emplace_back(other_address);
    return {essential_differences(all_saved, matches, saved), std::move(changed)};
}

} // namespace rdma_stack
