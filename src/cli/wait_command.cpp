#include "base/error.h"
#include "cli/command.h"

namespace rdma_stack {
namespace {

int run(const Invocation&) {
    throw Error("wait is not built yet");
}

} // namespace

constinit const Command wait_command{"wait", "[SELECTOR...]", "Return when ports are active", {}, run};

} // namespace rdma_stack
