#pragma once

#include "describe/state.h"
#include "host/system/hostname.h"

namespace rdma_stack {

// What a pass works with. The watcher keeps it from one pass to the next.
struct Workspace {
    Workspace(const Root& host, bool keep_files_open)
        : root(host), files(host, keep_files_open), state(host), distro_placeholders(read_distro_placeholders(host)) {}

    Root root;
    NodeDescriptions files;
    StateFile state;
    Strings distro_placeholders;
};

} // namespace rdma_stack
