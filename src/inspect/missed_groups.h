#pragma once

#include "inspect/entries.h"

namespace rdma_stack {

// A group whose `machine` line has probably missed this host, by a typo or after a change of the board.
struct MissedGroup {
    std::string name;
    // With the line and the product name.
    std::string message;
};

std::vector<MissedGroup> find_missed_groups(const Root& root, EntryReader& reader, const Config& config,
                                            const std::vector<GroupPorts>& applying);

} // namespace rdma_stack
