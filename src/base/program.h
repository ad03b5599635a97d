#pragma once

#include "base/clock.h"
#include "base/text.h"

#include <functional>

namespace rdma_stack {

// Searches the absolute directories of PATH, then the extra ones.
std::optional<std::string> find_program(std::string_view name, const Strings& extra_directories = {});

struct ProgramResult {
    bool timed_out = false;
    int exit_code = 0;
    int signal = 0;
    std::string messages; // the end of its stderr

    bool succeeded() const { return !timed_out && exit_code == 0 && signal == 0; }
};

// Runs the program at the path arguments[0], with no shell and no input, and hands over its stdout as it comes.
// It is killed at the timeout, or when on_output throws. Throws Error if it cannot be started.
// With an `environment` of its own, it gets a session of its own too, and is killed with all that it has started.
// Its stderr then goes to on_output as well.
ProgramResult run_program(const Strings& arguments, Milliseconds timeout,
                          const std::function<void(std::string_view)>& on_output,
                          const std::optional<Strings>& environment = std::nullopt);

} // namespace rdma_stack
