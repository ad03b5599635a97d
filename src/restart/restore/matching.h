#pragma once

#include "restart/capture/job.h"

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

// The settings of a bond or an IPoIB link that are not as they were, without those that name other links.
Attributes changed_kind_data(const Link& saved, const Link& now);

// In words, such as "MTU 2044, not 65520".
Strings link_differences(const std::vector<Link>& all_saved, const LinkMatches& matches, const Link& saved);

struct MissingEntry {
    const PlacedEntry* saved;
    std::string text;
    // The route as it is now, if it is back untuned or behind another.
    std::optional<NetEntry> stand_in;
};
std::vector<MissingEntry> missing_entries(const Job& job, const std::vector<Link>& links,
                                          const std::vector<PlacedEntry>& now);

} // namespace rdma_stack
