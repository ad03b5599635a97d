#pragma once

#include "base/clock.h"
#include "base/text.h"

namespace rdma_stack {

struct HookRun {
    // Empty if it succeeded.
    std::string failure;
    // The start of its stdout and stderr. Untrusted.
    std::string output;
};

// Runs a program with no arguments, no input and only this environment. If it runs longer than `limit` or prints more
// than a MiB, it is killed with all that it started. Throws Error.
HookRun run_hook(const std::string& path, Strings environment, Milliseconds limit);

} // namespace rdma_stack
