#include "base/error.h"
#include "cli/command.h"

namespace rdma_stack {
namespace {

int run(const Invocation&) {
    throw Error("apply is not built yet");
}

} // namespace

constinit const Command apply_command{"apply", "", "apply", {}, run};

} // namespace rdma_stack
