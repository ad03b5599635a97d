#pragma once

#include "base/text.h"

namespace rdma_stack {

// How the host compares with what the journal holds. Each line names one thing.
struct Shortfall {
    // What another try might put back.
    Strings missing;
    // What it would not, such as an inactive port, or storage that --force went past.
    Strings lost;
    // Tunables that differ, and what was not there before.
    Strings changes;
    // Such as "mlx5_core prof_sel: 2 -> 1".
    Strings parameter_changes;
    bool lacks_device = false;
    // A carrier, the routes from a daemon or a router, or negotiated DCB may still come.
    bool worth_waiting = false;
};

} // namespace rdma_stack
