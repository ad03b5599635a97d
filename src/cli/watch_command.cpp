#include "base/error.h"
#include "cli/command.h"

namespace rdma_stack {
namespace {

int run(const Invocation&) {
    throw Error("watch is not built yet");
}

} // namespace

constinit const Command watch_command{"watch", "", "watch", {}, run};

} // namespace rdma_stack
