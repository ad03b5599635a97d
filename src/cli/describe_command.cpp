#include "base/error.h"
#include "cli/command.h"

namespace rdma_stack {
namespace {

int run(const Invocation&) {
    throw Error("describe is not built yet");
}

} // namespace

constinit const Command describe_command{"describe", "", "describe", {}, run};

} // namespace rdma_stack
