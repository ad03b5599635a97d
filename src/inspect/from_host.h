#pragma once

#include "base/root.h"

namespace rdma_stack {

// A commented configuration with groups that describe this host's active data ports. Throws Error if it has none.
std::string config_from_host(const Root& root);

} // namespace rdma_stack
