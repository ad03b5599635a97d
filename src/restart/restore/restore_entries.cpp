#include "base/error.h"
#include "restart/access/newer_netlink.h"
#include "restart/access/routes.h"
#include "restart/restore/restore.h"
#include "restart/verify/verify.h"

namespace rdma_stack {
namespace {

// Whether it is for a manager to add. Only a manager can renew a lease, so one of its own is never faked.
bool left_to_manager(const Job& job, const MissingEntry& missing, const std::set<LinkId>& waiting) {
    const PlacedEntry& saved = *missing.saved;
    const bool needs_lease = is_leased(saved.entry) && !missing.stand_in;
    const std::vector<int> indexes = links_of(saved.entry);
    return std::ranges::any_of(indexes, [&](int index) {
        const Link* link = find_link(job.links, {saved.netns, index});
        return link != nullptr && (waiting.contains(link->id) || (!link->manager.name.empty() && needs_lease));
    });
}

void add_entry(Recovery& host, const MissingEntry& missing, bool last_try) {
    const PlacedEntry& saved = *missing.saved;
    IndexMap indexes;
    for (const int index : links_of(saved.entry))
        if ((indexes[index] = host.index_of({saved.netns, index})) == 0)
            return;
    const NetEntry entry = with_new_indexes(saved.entry, indexes);
    const auto add = [&](const NetEntry& wanted) {
        if (missing.stand_in)
            exchange_route(Route::parse(missing.stand_in->message), missing.stand_in->is_first_in_row,
                           Route::parse(wanted.message), wanted.is_first_in_row, "cannot add " + missing.text);
        else
            add_net_entry(wanted, missing.text);
    };
    try {
        add(entry);
    } catch (const Error&) {
        if (!last_try || entry.kind != NetEntry::Kind::route || next_hop_ids_used(entry).empty())
            throw;
        // Its next-hop object cannot return. The kernel spells out the hops too.
        Route route = Route::parse(entry.message);
        route.attributes.erase(rta_nh_id);
        add({entry.kind, route.bytes(), entry.is_first_in_row});
    }
}

// The kernel drops a link's proxy neighbours when it acts on a lost carrier, which is up to a second late.
void await_carrier_losses(Recovery& host, const EntryComparison& comparison) {
    std::set<LinkId> links;
    for (const MissingEntry& missing : comparison.missing)
        if (missing.saved->entry.kind == NetEntry::Kind::neighbour)
            links.insert({missing.saved->netns, links_of(missing.saved->entry).front()});
    const auto is_due = [&](const auto& match) {
        return links.contains(match.first) && match.second->is_losing_carrier;
    };
    if (std::ranges::any_of(host.matches, is_due))
        wait_until(2000, [&] {
            host.find_links();
            return std::ranges::none_of(host.matches, is_due);
        });
}

// The links that had a link-local address and that no manager configures, as they are now.
std::set<LinkId> links_with_own_link_local(const Recovery& host) {
    std::set<LinkId> links;
    for (const PlacedEntry& saved : host.job.entries)
        if (is_link_local_address(saved.entry))
            links.insert({saved.netns, host.index_of({saved.netns, links_of(saved.entry).front()})});
    for (const Link& saved : host.job.links)
        if (!saved.manager.name.empty())
            links.erase({saved.id.netns, host.index_of(saved.id)});
    return links;
}

// An address brings a route to its subnet, which a multi-rail script may have moved to another table or deleted.
// A link brings a link-local address, which is a second one if its MAC address or secret was set after it came up.
// Both stay on a link that lacks anything, and the route on one with other addresses: there it may be all that works.
void remove_surplus(Recovery& host, const EntryComparison& comparison, const std::set<LinkId>& waiting,
                    Strings& errors) {
    const std::set<LinkId> have_link_local = links_with_own_link_local(host);
    std::set<LinkId> unsettled;
    std::set<std::pair<LinkId, char>> new_addresses;
    const auto family_of = [](const NetEntry& entry) { return entry.message.front(); };
    for (const LinkId id : waiting)
        unsettled.insert({id.netns, host.index_of(id)});
    for (const MissingEntry& missing : comparison.missing)
        for (const int index : links_of(missing.saved->entry))
            unsettled.insert({missing.saved->netns, host.index_of({missing.saved->netns, index})});
    for (const auto& [placed, text] : comparison.surplus)
        if (placed.entry.kind == NetEntry::Kind::address)
            new_addresses.emplace(LinkId{placed.netns, links_of(placed.entry).front()}, family_of(placed.entry));
    for (const NamedEntry& surplus : comparison.surplus) {
        const PlacedEntry& placed = surplus.placed;
        const LinkId link{placed.netns, links_of(placed.entry).front()};
        const bool is_spare = is_connected_route(placed.entry)
                                  ? !new_addresses.contains({link, family_of(placed.entry)})
                                  : is_link_local_address(placed.entry) && have_link_local.contains(link);
        if (is_spare && !unsettled.contains(link))
            attempt(errors, [&] {
                host.namespaces.visit(placed.netns, [&] { remove_net_entry(placed.entry, surplus.text); });
            });
    }
}

} // namespace

std::set<LinkId> managed_links(const Job& job, std::string_view manager) {
    std::set<LinkId> managed;
    for (bool grew = true; grew;) {
        const std::size_t known = managed.size();
        for (const Link& link : job.links) {
            const LinkId master{link.id.netns, link.master};
            if (link.manager.name == manager || managed.contains(link.lower) || managed.contains(master))
                managed.insert(link.id);
            if (master && managed.contains(link.id))
                managed.insert(master);
        }
        grew = managed.size() > known;
    }
    return managed;
}

Strings restore_entries(Recovery& host, bool all) {
    const Job& job = host.job;
    host.find_links();
    std::set<LinkId> waiting = all ? std::set<LinkId>() : managed_links(job, network_manager);
    for (const Link& saved : job.links)
        if (!all && saved.manager.name == networkd)
            waiting.insert(saved.id);

    Strings errors;
    EntryComparison comparison = compare_entries(job, host.links, host.read_entries());
    await_carrier_losses(host, comparison);
    const auto add_all = [&](std::initializer_list<NetEntry::Kind> kinds) {
        std::map<NamespaceId, std::vector<const MissingEntry*>> wanted;
        for (const MissingEntry& each : comparison.missing)
            if (contains(kinds, each.saved->entry.kind) && !left_to_manager(job, each, waiting))
                wanted[each.saved->netns].push_back(&each);
        for (const auto& here : wanted)
            attempt(errors, [&] {
                host.namespaces.visit(here.first, [&] {
                    for (const MissingEntry* each : here.second)
                        attempt(errors, [&] { add_entry(host, *each, all); });
                });
            });
        if (!wanted.empty())
            comparison = compare_entries(job, host.links, host.read_entries());
    };
    // A route needs its source address, and the route to its gateway. An address brings a route of its own.
    for (std::size_t before = SIZE_MAX; comparison.missing.size() < std::exchange(before, comparison.missing.size());) {
        errors.clear();
        add_all({NetEntry::Kind::address});
        add_all({NetEntry::Kind::next_hop});
        add_all({NetEntry::Kind::route, NetEntry::Kind::neighbour});
    }
    // Last, since a route could not be added without the one to its gateway.
    remove_surplus(host, comparison, waiting, errors);
    return errors;
}

void await_managers(Recovery& host, Milliseconds patience) {
    // Time for NetworkManager to start a profile by itself.
    const Milliseconds ask_from = monotonic_now() + 3000;
    std::set<LinkId> asked;
    wait_until(patience, [&] {
        host.find_links();
        LinkManagers managers(host.root);
        bool all_done = true;
        for (const Link& saved : host.job.links) {
            const Link* link = host.now(saved);
            if (saved.manager.name.empty() || (saved.is_port() && link == nullptr))
                continue;
            const auto progress = managers.progress(saved.manager, saved.name, link == nullptr ? 0 : link->id.index);
            if (progress == ManagerProgress::idle && monotonic_now() >= ask_from && !asked.contains(saved.id) &&
                managers.activate(saved.manager, saved.name))
                asked.insert(saved.id);
            all_done = all_done && progress == ManagerProgress::done;
        }
        return all_done || compare_host(host).missing.empty();
    });
}

} // namespace rdma_stack
