#include "restart/restore/matching.h"

#include <linux/if_link.h>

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
        return true;
    // The kernel names these, and allows one for each P_Key.
    const auto parent = matches.find(saved.lower);
    return link.legacy_child && parent != matches.end() && link.lower == parent->second->id &&
           kind_setting(link, IFLA_IPOIB_PKEY) == kind_setting(saved, IFLA_IPOIB_PKEY);
}

using NamesByNamespace = std::map<NamespaceId, LinkNames>;

NamesByNamespace names_in(const std::vector<Link>& links, NamesByNamespace names = {}) {
    for (const Link& link : links)
        names[link.id.netns][link.id.index] = link.name;
    return names;
}

// A namespace and an entry's text.
using EntryKey = std::pair<NamespaceId, std::string>;
using EntriesByKey = std::multimap<EntryKey, const NetEntry*>;

// For each saved entry, a present one of its own, or null. The closest pairs are made first, and leave `present`.
std::vector<const NetEntry*> match_entries(const std::vector<PlacedEntry>& saved, const std::vector<EntryKey>& keys,
                                           EntriesByKey& present) {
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
    // A port is known by its hardware and a child that the kernel names by its P_Key. The rest are known by name.
    using Key = std::pair<NamespaceId, std::string>;
    const auto key_of = [](const Link& link) {
        return link.is_port()      ? Key(0, link.bus_device)
               : link.legacy_child ? Key(0, '/' + kind_setting(link, IFLA_IPOIB_PKEY))
                                   : Key(link.id.netns, link.name);
    };
    std::multimap<Key, const Link*> left;
    for (const Link& link : now)
        left.emplace(key_of(link), &link);
    LinkMatches matches;
    for (const Link& wanted : saved) {
        auto found = left.end();
        for (const Key& key : {key_of(wanted), Key(wanted.id.netns, wanted.spare_name())})
            for (auto [each, end] = left.equal_range(key); each != end; ++each)
                if (is_same_link(wanted, *each->second, matches) &&
                    (found == left.end() || each->second->name == wanted.name))
                    found = each;
        if (found != left.end())
            matches[wanted.id] = left.extract(found).mapped();
    }
    return matches;
}

int index_now(const std::vector<Link>& saved, const LinkMatches& matches, LinkId id) {
    if (const auto found = matches.find(id); found != matches.end())
        return found->second->id.netns == id.netns ? found->second->id.index : 0;
    return find_link(saved, id) == nullptr ? id.index : 0;
}

EntryComparison compare_entries(const Job& job, const std::vector<Link>& links, const std::vector<PlacedEntry>& now) {
    NamesByNamespace names_now = names_in(links), names_before = names_in(job.links, names_now);
    EntriesByKey present;
    for (const PlacedEntry& placed : now)
        // A neighbour that was merely learned does not stand in for a permanent one.
        if (placed.entry.kind != NetEntry::Kind::neighbour || needs_restoring(placed.entry))
            present.emplace(EntryKey(placed.netns, entry_text(placed.entry, names_now[placed.netns])), &placed.entry);
    std::vector<EntryKey> keys;
    keys.reserve(job.entries.size());
    for (const PlacedEntry& saved : job.entries)
        keys.emplace_back(saved.netns, entry_text(saved.entry, names_before[saved.netns]));
    const std::vector<const NetEntry*> matches = match_entries(job.entries, keys, present);

    EntryComparison result;
    for (std::size_t i = 0; i < keys.size(); ++i) {
        const PlacedEntry& saved = job.entries[i];
        const std::string& text = keys[i].second;
        if (matches[i] == nullptr)
            result.missing.push_back({&saved, text});
        else if (likeness(saved.entry, *matches[i]) == Likeness::text)
            result.missing.push_back({&saved, text + " with its tuning", *matches[i]});
        else if (saved.entry.is_first_in_row && !matches[i]->is_first_in_row)
            result.missing.push_back({&saved, text + " in first place", *matches[i]});
        else if (!same_details(saved.entry, *matches[i]))
            result.changed.push_back({{saved.netns, *matches[i]}, text});
    }

    // An older journal left out some entries, so what it lacks need not be new.
    std::set<LinkId> known;
    const LinkMatches link_matches = match_links(job.links, links);
    for (const Link& saved : job.links)
        if (saved.is_saved_in_full() && link_matches.contains(saved.id))
            known.insert(link_matches.at(saved.id)->id);
    for (const auto& each : present) {
        const EntryKey& key = each.first;
        const auto is_known = [&](int index) { return known.contains({key.first, index}); };
        if (needs_restoring(*each.second) && std::ranges::any_of(links_of(*each.second), is_known))
            result.surplus.push_back({{key.first, *each.second}, key.second});
    }
    return result;
}

std::set<LinkId> links_given_up(const std::vector<Link>& saved) {
    std::set<LinkId> ids;
    for (const Link& link : saved)
        if (!link.can_be_put_back() || ids.contains(link.lower))
            ids.insert(link.id);
    return ids;
}

} // namespace rdma_stack
