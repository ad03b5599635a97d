#include "base/error.h"
#include "cli/command.h"

namespace rdma_stack {
namespace {

int run(const Invocation&) {
    throw Error("audit is not built yet");
}

} // namespace

constinit const Command audit_command{"audit", "[FILE]", "Find badly named adapters on the whole fabric", {}, run};

} // namespace rdma_stack
