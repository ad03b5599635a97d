#pragma once

#include "host/rdma/node_descriptions.h"

namespace rdma_stack {

// Loads modules for the watcher, in one child at a time, so that a slow module does not hold up a name.
class Loader {
public:
    explicit Loader(Root root) : root_(std::move(root)) {}

    void add_all() { all_due_ = true; }
    // The RDMA halves of the drivers that are bound.
    void add_drivers();
    // Those, and what this device needs.
    void add(const DeviceEntry& device);
    // Throws Error.
    void start_if_due();
    // Reaps each child that has ended, also those that a pass left behind. Returns whether one has loaded all.
    bool reap();
    bool is_idle() const { return child_ == 0 && !due_; }

private:
    Root root_;
    bool all_due_ = false;
    std::optional<DeviceIds> due_;
    int child_ = 0;
    bool child_loads_all_ = false;
};

} // namespace rdma_stack
