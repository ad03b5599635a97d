#include "base/error.h"
#include "cli/command.h"

namespace rdma_stack {
namespace {

int run(const Invocation&) {
    throw Error("restart is not built yet");
}

} // namespace

constinit const Command restart_command{"restart", "[SELECTOR...]", "Restart the RDMA stack safely", {}, run};

} // namespace rdma_stack
