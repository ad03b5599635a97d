#pragma once

#include "base/root.h"

namespace rdma_stack {

struct IgnoredFile {
    // "FILE: cause"
    std::string message;
    std::string advice;
};

// The files among the drop-ins and hooks that were probably meant to count, and are passed over.
std::vector<IgnoredFile> read_ignored_files(const Root& root);

} // namespace rdma_stack
