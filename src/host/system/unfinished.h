#pragma once

#include "base/lock.h"

namespace rdma_stack {

// "Look at the records once more." rdma-stack-settings.path waits for it.
inline constexpr const char* unfinished_path = "/run/rdma-stack/unfinished";

// Anew, since only a file's creation wakes the path unit. Throws Error.
inline void leave_unfinished(const Root& root) {
    root.remove(unfinished_path);
    touch(root, unfinished_path);
}

} // namespace rdma_stack
