#pragma once

#include "history/history_file.h"
#include "history/ports.h"

namespace rdma_stack {

// How far a counter has risen in a window that ends now.
struct Trend {
    Counter counter;
    Measure rise;
    // How much of the window the samples cover.
    Seconds watched = 0;
    // Why the rise is not certain, as a clause.
    std::string_view doubt;
    // How often the device was created anew in the window, or in its last hour, other than by us.
    std::uint64_t creations = 0;
};

// Compares counters as they stand with the history. It only reads. Make it before reading the counters.
class Trends {
public:
    // With `only`, it knows just those counters.
    explicit Trends(const Root& root, const Strings* only = nullptr);

    std::vector<Trend> of(const CountedPort& port, const Counters& counters, Seconds window) const;

private:
    Root root_;
    StoredHistory stored_;
    std::optional<Seconds> now_;
    std::map<std::string, std::uint64_t> device_ids_;
};

} // namespace rdma_stack
