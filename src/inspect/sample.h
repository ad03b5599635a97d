#pragma once

#include "config/config.h"

namespace rdma_stack {

// "FILE:LINE: cause" for each limit on a counter that none of its group's ports has.
Strings limits_without_counter(const Root& root, const Config& config);

struct SampleResult {
    // Lines for the journal.
    Strings changes;
    // What became of a history that could not be used.
    std::optional<std::string> warning;
};

// Adds the data ports as they are now to the history. Throws Error.
SampleResult take_sample(const Root& root, const Config& config);

} // namespace rdma_stack
