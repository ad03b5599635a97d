#include "restart/capture/routes.h"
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

    const auto add = [&](const MissingEntry& missing) {
        const PlacedEntry& saved = *missing.saved;
        IndexMap indexes;
        for (const int index : links_of(saved.entry))
            if ((indexes[index] = host.index_of({saved.netns, index})) == 0)
                return;
        host.namespaces.visit(saved.netns, [&] {
            if (missing.stand_in)
                remove_route(Route::parse(missing.stand_in->message), "cannot make room for " + missing.text);
            add_net_entry(with_new_indexes(saved.entry, indexes), missing.text);
        });
    };
    Strings errors;
    const auto add_all = [&](const std::vector<MissingEntry>& missing, bool addresses) {
        for (const MissingEntry& each : missing)
            if ((each.saved->entry.kind == NetEntry::Kind::address) == addresses &&
                !left_to_manager(job, each, waiting))
                attempt(errors, [&] { add(each); });
    };
    // A route needs its source address, and the route to its gateway. An address brings a route of its own.
    for (std::size_t missing_before = job.entries.size() + 1;;) {
        const auto missing = host.find_missing_entries();
        if (missing.empty())
            return {};
        if (missing.size() >= std::exchange(missing_before, missing.size()))
            return errors;
        errors.clear();
        add_all(missing, true);
        add_all(host.find_missing_entries(), false);
    }
}

void await_managers(Recovery& host, Milliseconds patience) {
    // Time for NetworkManager to start a profile by itself.
    const Milliseconds ask_from = monotonic_now() + 3000;
    std::set<LinkId> asked;
    wait_until(patience, [&] {
        host.find_links();
        bool all_done = true;
        for (const Link& saved : host.job.links) {
            const Link* link = host.now(saved);
            if (saved.manager.name.empty() || (saved.is_port() && link == nullptr))
                continue;
            const auto progress =
                read_manager_progress(host.root, saved.manager, saved.name, link == nullptr ? 0 : link->id.index);
            if (progress == ManagerProgress::idle && monotonic_now() >= ask_from && !asked.contains(saved.id) &&
                activate_profile(saved.manager, saved.name))
                asked.insert(saved.id);
            all_done = all_done && progress == ManagerProgress::done;
        }
        return all_done || missing_state(host).empty();
    });
}

} // namespace rdma_stack
