#pragma once

#include "restart/restore/matching.h"

namespace rdma_stack {

// In words, such as "MTU 2044, not 65520".
struct LinkDifferences {
    // What its traffic depends on.
    Strings missing;
    // All else.
    Strings changed;
};

// For a link that is back, and whose tuning was read.
LinkDifferences link_differences(const std::vector<Link>& all_saved, const LinkMatches& matches, const Link& saved);

struct DriverDifferences {
    // The keys of what a restart puts back.
    Strings not_back;
    // All else, in words.
    Strings changed;
};

// For a link whose tuning was read. Without `wanted_is_whole`, what only the link has is not new.
DriverDifferences driver_differences(const Parameters& wanted, bool wanted_is_whole, const Link& now);

// Between two sets of values whose keys are written for people.
Strings fact_differences(const Parameters& before, const Parameters& now);

} // namespace rdma_stack
