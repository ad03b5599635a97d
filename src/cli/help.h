#pragma once

#include "cli/command.h"

namespace rdma_stack {

void print_version();
// For one command, or with null for the program.
void print_help(const Command* command);

} // namespace rdma_stack
