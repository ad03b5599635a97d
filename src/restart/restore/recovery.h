#pragma once

#include "config/devices.h"
#include "restart/restore/matching.h"

#include <deque>

namespace rdma_stack {

using DeclaredByPort = std::map<LinkId, DeviceSettings>;

// A job beside the live host as it is now: what the steps that put things back, or compare them, work on.
struct Recovery {
    Recovery(const Root& host, Job whole_job);

    // Reads the links anew.
    void find_links();
    // Null if it is not back.
    const Link* now(const Link& saved) const { return matches.contains(saved.id) ? matches.at(saved.id) : nullptr; }
    int index_of(LinkId id) const { return index_now(job.links, matches, id); }
    // Takes note of one link that was made or moved, since reading them all for each would take too long.
    void found(const Link& saved, Link link) { matches[saved.id] = &found_links.emplace_back(std::move(link)); }
    std::vector<PlacedEntry> read_entries();
    // Calls `work` for each saved adapter, with null if it is not back.
    void find_adapters(const std::function<void(const Adapter& saved, const Adapter* now)>& work);

    // What the configuration says now of a device that is back. It wins over what was saved.
    DeviceSettings declared_for(const Adapter& now) const;
    // Whether a key of a device's RoCE settings is about a link that the restart leaves alone.
    bool is_of_staying_link(const std::string& key) const;
    // As declared_for, for the saved ports whose `pfc` or `trust` that covers.
    DeclaredByPort declared_for_ports();

    const Root& root;
    Config config;
    NetNamespaces namespaces;
    // Without what belonged to containers that have ended since.
    Job job;
    // The hardware among that, which returns to the host. Its devices are still expected there.
    Strings orphans;
    std::vector<Link> links;
    std::deque<Link> found_links;
    LinkMatches matches;
};

// Those that were saved, but for what is declared otherwise. Throws Error.
Parameters wanted_driver_settings(const Link& saved, const Link& now, const DeclaredByPort& declared);

} // namespace rdma_stack
