#include "base/error.h"
#include "cli/command.h"

namespace rdma_stack {
namespace {

int run(const Invocation&) {
    throw Error("load is not built yet");
}

} // namespace

constinit const Command load_command{"load", "", "load", {}, run};

} // namespace rdma_stack
