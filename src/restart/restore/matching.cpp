#include "restart/restore/matching.h"

#include <linux/if_link.h>
#include <set>

namespace rdma_stack {
namespace {

std::string kind_setting(const Link& link, uint16_t id) {
    return Attributes::parse(link.kind_data).raw(id);
}

bool is_same_link(const Link& saved, const Link& link, const LinkMatches& matches) {
    if (saved.is_port())
        return link.is_port() && link.bus_device == saved.bus_device && link.port == saved.port &&
               link.port_name == saved.port_name && link.kind == saved.kind;
    if (link.kind != saved.kind || link.is_port())
        return false;
    if (!saved.legacy_child)
        return link.name == saved.name && link.id.netns == saved.id.netns;
    // The kernel names these, and allows one for each P_Key.
    const auto parent = matches.find(saved.lower);
    return link.legacy_child && parent != matches.end() && link.lower == parent->second->id &&
           kind_setting(link, IFLA_IPOIB_PKEY) == kind_setting(saved, IFLA_IPOIB_PKEY);
}

std::string kind_difference(const Link& saved, const Attributes::Item& setting) {
    if (saved.kind != "ipoib")
        return cat("other bond options (attribute ", setting.id(), ")");
    if (setting.id() != IFLA_IPOIB_MODE)
        return "another umcast setting";
    return from_bytes<uint16_t>(setting.value) == IPOIB_MODE_CONNECTED ? "datagram mode, not connected"
                                                                       : "connected mode, not datagram";
}

LinkNames names_in(NamespaceId netns, const std::vector<Link>& links, LinkNames names = {}) {
    for (const Link& link : links)
        if (link.id.netns == netns)
            names[link.id.index] = link.name;
    return names;
}

// A namespace and an entry's text.
using EntryKey = std::pair<NamespaceId, std::string>;
using EntriesByKey = std::multimap<EntryKey, const NetEntry*>;

// For each saved entry, a present one of its own, or null. The closest pairs are made first.
std::vector<const NetEntry*> match_entries(const std::vector<PlacedEntry>& saved, const std::vector<EntryKey>& keys,
                                           EntriesByKey present) {
    std::vector<const NetEntry*> matches(saved.size());
    for (const Likeness least : {Likeness::protocol, Likeness::tuning, Likeness::text}) {
        for (std::size_t i = 0; i < saved.size(); ++i) {
            for (auto [each, end] = present.equal_range(keys[i]); matches[i] == nullptr && each != end;) {
                if (likeness(saved[i].entry, *each->second) >= least)
                    matches[i] = present.extract(each).mapped();
                else
                    ++each;
            }
        }
    }
    return matches;
}

} // namespace

const Adapter* match_adapter(const Adapter& saved, const std::vector<Adapter>& all_saved,
                             const std::vector<Adapter>& now) {
    // A GUID alone is no key: a virtual function's may be zero, or new with each probe.
    const bool alone = std::ranges::count_if(
                           all_saved, [&](const Adapter& other) { return other.bus_device == saved.bus_device; }) == 1;
    const Adapter* found = nullptr;
    for (const Adapter& adapter : now) {
        if (adapter.is_sub_device)
            continue;
        const bool same = saved.is_software()
                              ? adapter.software_type == saved.software_type && adapter.netns == saved.netns &&
                                    adapter.software_link == saved.software_link
                              : !adapter.is_software() && adapter.bus_device == saved.bus_device &&
                                    (alone || adapter.guid == saved.guid);
        if (same && (found == nullptr || adapter.name == saved.name))
            found = &adapter;
    }
    return found;
}

LinkMatches match_links(const std::vector<Link>& saved, const std::vector<Link>& now) {
    LinkMatches matches;
    std::set<LinkId> taken;
    for (const Link& wanted : saved) {
        const Link* found = nullptr;
        for (const Link& link : now)
            if (!taken.contains(link.id) && is_same_link(wanted, link, matches) &&
                (found == nullptr || link.name == wanted.name))
                found = &link;
        if (found != nullptr) {
            matches[wanted.id] = found;
            taken.insert(found->id);
        }
    }
    return matches;
}

int index_now(const std::vector<Link>& saved, const LinkMatches& matches, LinkId id) {
    if (find_link(saved, id) == nullptr)
        return id.index;
    const auto found = matches.find(id);
    return found == matches.end() || found->second->id.netns != id.netns ? 0 : found->second->id.index;
}

Attributes changed_kind_data(const Link& saved, const Link& now) {
    Attributes changed;
    if (saved.kind != "bond" && saved.kind != "ipoib")
        return changed;
    const Attributes before = Attributes::parse(saved.kind_data), after = Attributes::parse(now.kind_data);
    for (const Attributes::Item& setting : before.items())
        if (after.raw(setting.id()) != setting.value)
            changed.set_raw(setting.type, setting.value);
    // A parent's P_Key is the subnet manager's choice.
    if (saved.kind == "ipoib")
        return changed.erase(IFLA_IPOIB_PKEY);
    return changed.erase(IFLA_BOND_ACTIVE_SLAVE).erase(IFLA_BOND_PRIMARY).erase(IFLA_BOND_AD_INFO);
}

Strings link_differences(const std::vector<Link>& all_saved, const LinkMatches& matches, const Link& saved) {
    const Link& link = *matches.at(saved.id);
    Strings differences;
    const auto note = [&](bool same, const auto&... text) {
        if (!same)
            differences.push_back(cat(text...));
    };
    const Link* master = find_link(all_saved, {saved.id.netns, saved.master});
    note(link.name == saved.name, "named ", link.name);
    note(link.id.netns == saved.id.netns, "in another namespace");
    note(link.up == saved.up, link.up ? "up, not down" : "down, not up");
    note(link.mtu == saved.mtu, "MTU ", link.mtu, ", not ", saved.mtu);
    note(link.queue_length == saved.queue_length, "queue length ", link.queue_length, ", not ", saved.queue_length);
    for (const std::string& name : saved.alternative_names)
        note(contains(link.alternative_names, name), "no alternative name ", name);
    note(link.alias == saved.alias, "another alias");
    // A bond decides its members' addresses.
    note(link.ethernet_address == saved.ethernet_address || (master != nullptr && master->kind == "bond"),
         "another MAC address");
    if (master != nullptr)
        note(link.master != 0 && link.master == index_now(all_saved, matches, master->id), "no member of ",
             master->name);
    if (const auto primary = from_bytes<int>(kind_setting(saved, IFLA_BOND_PRIMARY));
        saved.kind == "bond" && primary != 0)
        note(from_bytes<int>(kind_setting(link, IFLA_BOND_PRIMARY)) ==
                 index_now(all_saved, matches, {saved.id.netns, primary}),
             "another primary member");
    const Attributes changed = changed_kind_data(saved, link);
    for (const Attributes::Item& setting : changed.items())
        differences.push_back(kind_difference(saved, setting));
    for (const auto& [key, value] : saved.sysctls)
        note(link.sysctls.contains(key) && link.sysctls.at(key) == value, "sysctl ", key, " not ", value);
    return differences;
}

std::vector<MissingEntry> missing_entries(const Job& job, const std::vector<Link>& links,
                                          const std::vector<PlacedEntry>& now) {
    std::map<NamespaceId, LinkNames> names_now, names_before;
    const auto learn_names = [&](NamespaceId netns) {
        if (!names_now.contains(netns)) {
            names_now[netns] = names_in(netns, links);
            names_before[netns] = names_in(netns, job.links, names_now[netns]);
        }
    };
    const auto key_of = [&](const PlacedEntry& placed, std::map<NamespaceId, LinkNames>& names) {
        learn_names(placed.netns);
        return EntryKey(placed.netns, entry_text(placed.entry, names[placed.netns]));
    };
    EntriesByKey present;
    for (const PlacedEntry& placed : now)
        // A neighbour that was merely learned does not stand in for a permanent one.
        if (placed.entry.kind != NetEntry::Kind::neighbour || needs_restoring(placed.entry))
            present.emplace(key_of(placed, names_now), &placed.entry);

    std::vector<EntryKey> keys;
    keys.reserve(job.entries.size());
    for (const PlacedEntry& saved : job.entries)
        keys.push_back(key_of(saved, names_before));
    const std::vector<const NetEntry*> matches = match_entries(job.entries, keys, std::move(present));

    std::vector<MissingEntry> missing;
    for (std::size_t i = 0; i < keys.size(); ++i) {
        const PlacedEntry& saved = job.entries[i];
        const std::string& text = keys[i].second;
        if (matches[i] == nullptr)
            missing.push_back({&saved, text});
        else if (likeness(saved.entry, *matches[i]) == Likeness::text)
            missing.push_back({&saved, text + " with its tuning", *matches[i]});
        else if (saved.entry.leads && !matches[i]->leads)
            missing.push_back({&saved, text + " in first place", *matches[i]});
    }
    return missing;
}

} // namespace rdma_stack
