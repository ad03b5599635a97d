#include "cli/dispatch.h"
#include "cli/help.h"

int main(int argc, char** argv) {
    using namespace rdma_stack;
    return report_errors([&] {
        Strings arguments(argv + std::min(argc, 1), argv + argc);
        const Command* named = take_command(arguments);
        const Invocation invocation = parse_arguments(named != nullptr ? *named : status_command, arguments);
        int exit_code = exit_done;
        if (named == nullptr && invocation.has("help"))
            print_program_help();
        else
            exit_code = dispatch(invocation, invocation.command->run);
        return flush_result() ? exit_code : std::max(exit_code, exit_failed);
    });
}
