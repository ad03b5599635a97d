#include "base/error.h"
#include "cli/command.h"

namespace rdma_stack {
namespace {

int run(const Invocation&) {
    throw Error("config is not built yet");
}

} // namespace

constinit const Command config_command{"config", "", "config", {}, run};

} // namespace rdma_stack
