#pragma once

#include "config/config.h"

namespace rdma_stack {

// Every device name that a section gives on any machine, with %i replaced for each entry of its group.
std::vector<Setting<std::string>> declared_names(const Config& config);

// "FILE:LINE: cause", once for each line that gives a name which UCX would cut.
Strings long_name_warnings(const Config& config);

} // namespace rdma_stack
