#pragma once

#include "base/root.h"

namespace rdma_stack {

// Each directory, link and file that the kernel passes on its way to `path`, in that order. Only the last part of each
// may be a link. They need not exist.
Strings paths_on_way_to(const Root& root, const std::string& path);

} // namespace rdma_stack
