#pragma once

#include "base/clock.h"

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace rdma_stack {

// Calls that a driver may block for any time, one for each of `count` things. Neither function may throw.
struct BlockingCalls {
    std::size_t count = 0;
    // Its answer may have up to 64 KiB.
    std::function<std::string(std::size_t)> call;
    // Runs in a child that was left behind, when its call returns after all. It logs to the journal.
    std::function<void(std::size_t, const std::string& answer)> finish_late;
};

// Makes the calls in a child, since one that is stuck can neither be interrupted nor killed. After `patience` that
// child is left behind, its answer is nothing, and a new one goes on with the rest. Each stall halves the patience, so
// all of them together take about twice that. Throws Error.
std::vector<std::optional<std::string>> call_past_stalls(const BlockingCalls& calls, Milliseconds patience);

} // namespace rdma_stack
