#pragma once

// What the main() of both programs is made of.
#include "cli/command.h"

#include <functional>

namespace rdma_stack {

// Sees to the common options, and calls `run` unless one of them is the whole job.
int dispatch(const Invocation& invocation, int (*run)(const Invocation&));
// Whether all output reached stdout. If not, it says so.
bool flush_result();
// Logs what `work` throws, and gives the exit code for it.
int report_errors(const std::function<int()>& work);

} // namespace rdma_stack
