#include "base/error.h"
#include "cli/command.h"

namespace rdma_stack {
namespace {

int run(const Invocation&) {
    throw Error("status is not built yet");
}

} // namespace

constinit const Command status_command{"status", "[SELECTOR...]", "Show one row for each port (the default)", {}, run};

} // namespace rdma_stack
