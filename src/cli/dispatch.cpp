#include "cli/dispatch.h"

#include "base/error.h"
#include "base/log.h"
#include "cli/help.h"
#include "cli/output.h"

namespace rdma_stack {

int dispatch(const Invocation& invocation, int (*run)(const Invocation&)) {
    if (invocation.has("quiet"))
        set_log_level(Level::warning);
    if (invocation.has("verbose"))
        set_log_level(Level::debug);
    if (invocation.has("help"))
        print_command_help(*invocation.command);
    else if (invocation.has("version"))
        print_version();
    else
        return run(invocation);
    return exit_done;
}

bool flush_result() {
    const bool flushed = flush_output();
    if (!flushed)
        log_error("cannot write the result to stdout");
    return flushed;
}

int report_errors(const std::function<int()>& work) {
    try {
        return work();
    } catch (const InputError& error) {
        log_error(error.what());
        return exit_bad_input;
    } catch (const std::exception& error) {
        log_error(error.what());
        return exit_failed;
    }
}

} // namespace rdma_stack
