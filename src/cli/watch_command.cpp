#include "base/log.h"
#include "cli/command.h"
#include "watch/watch.h"

namespace rdma_stack {
namespace {

int run(const Invocation& invocation) {
    if (stderr_is_journal())
        log_to_system("");
    watch(invocation.root);
    return exit_done;
}

} // namespace

constinit const Command watch_command{
    "watch", "", "Keep the descriptions right; rdma-stack.service runs this", {}, run};

} // namespace rdma_stack
