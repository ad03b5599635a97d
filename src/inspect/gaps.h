#pragma once

#include "select/selector.h"

namespace rdma_stack {

// For `find --each`: a message for each selector, and each entry or count of a group, that would leave a job short.
Strings find_gaps(const Root& root, std::span<const Selector> selectors);

} // namespace rdma_stack
