#include "base/error.h"
#include "cli/command.h"

namespace rdma_stack {
namespace {

int run(const Invocation&) {
    throw Error("check is not built yet");
}

} // namespace

constinit const Command check_command{"check", "[SELECTOR...]", "Find what is wrong on this host", {}, run};

} // namespace rdma_stack
