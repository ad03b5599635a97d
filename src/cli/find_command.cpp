#include "base/error.h"
#include "cli/command.h"

namespace rdma_stack {
namespace {

int run(const Invocation&) {
    throw Error("find is not built yet");
}

} // namespace

constinit const Command find_command{"find", "SELECTOR...", "Print device:port for each match", {}, run};

} // namespace rdma_stack
