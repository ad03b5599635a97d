#include "base/error.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/help.h"
#include "cli/output.h"

namespace rdma_stack {
namespace {

int dispatch(const Invocation& invocation) {
    if (invocation.has("quiet"))
        set_log_level(Level::warning);
    if (invocation.has("verbose"))
        set_log_level(Level::debug);
    if (invocation.has("help"))
        print_help(invocation.command);
    else if (invocation.has("version"))
        print_version();
    else
        return (invocation.command != nullptr ? *invocation.command : status_command).run(invocation);
    return exit_done;
}

int run(int argc, char** argv) {
    try {
        const std::vector<std::string_view> arguments(argv + std::min(argc, 1), argv + argc);
        const Invocation invocation = parse_arguments(argc > 0 ? argv[0] : "", arguments);
        const int exit_code = dispatch(invocation);
        if (flush_output())
            return exit_code;
        log_error("cannot write the result to stdout");
        // What a restart did counts for more than who heard of it.
        return invocation.command == &restart_command ? exit_code : std::max(exit_code, exit_failed);
    } catch (const InputError& error) {
        log_error(error.what());
        return exit_bad_input;
    } catch (const std::exception& error) {
        log_error(error.what());
        return exit_failed;
    }
}

} // namespace
} // namespace rdma_stack

int main(int argc, char** argv) {
    return rdma_stack::run(argc, argv);
}
