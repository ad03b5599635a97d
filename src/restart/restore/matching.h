#pragma once

#include "restart/capture/job.h"

#include <set>

namespace rdma_stack {

// After a reload, names and indexes are new and namespaces are forgotten. These find what was saved all the same.

// Null if it is not back. `all_saved` tells whether its function had other adapters.
const Adapter* match_adapter(const Adapter& saved, const std::vector<Adapter>& all_saved,
                             const std::vector<Adapter>& now);

// From a saved link's id to the link as it is now. Those that are not back are left out.
using LinkMatches = std::map<LinkId, const Link*>;
LinkMatches match_links(const std::vector<Link>& saved, const std::vector<Link>& now);
// The present index of a link that had this id, whether the job affects it or not. Zero if it is not back.
int index_now(const std::vector<Link>& saved, const LinkMatches& matches, LinkId id);

struct MissingEntry {
    const PlacedEntry* saved;
    std::string text;
    // The route as it is now, if it is back untuned or behind another.
    std::optional<NetEntry> stand_in;
};

struct NamedEntry {
    PlacedEntry placed;
    std::string text;
};

struct EntryComparison {
    std::vector<MissingEntry> missing;
    // Those that are back with other details, and those that the links did not have before. Both as they are now.
    std::vector<NamedEntry> changed;
    std::vector<NamedEntry> surplus;
};
EntryComparison compare_entries(const Job& job, const std::vector<Link>& links, const std::vector<PlacedEntry>& now);

// The links of an unknown kind, which --force went past, and those that were made on them.
std::set<LinkId> links_given_up(const std::vector<Link>& saved);

} // namespace rdma_stack
