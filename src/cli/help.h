#pragma once

#include "cli/command.h"

namespace rdma_stack {

void print_version();
void print_program_help();
void print_command_help(const Command& command);

} // namespace rdma_stack
