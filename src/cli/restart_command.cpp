// The restart is a program of its own, in cli/restart. The helper knows only its options, and executes it.
#include "base/error.h"
#include "cli/command.h"

#include <filesystem>
#include <unistd.h>

namespace rdma_stack {
namespace {

constexpr Option options[] = {
    {"scope", "driver|stack|hardware", "Reload the RDMA drivers (default), the whole stack, or the cards too"},
    {"if-needed", "", "Do nothing unless a module's file or options have changed"},
    {"stop-services", "", "Stop the RDMA services that hold a device, and start them afterwards"},
    {"force", "[ID,...]", "Go on despite these obstacles, or despite all that allow it"},
    dry_run_option,
    {"timeout", "SECONDS", "Wait this long for the ports to be active again (default 120)"},
    {"step-timeout", "SECONDS", "Give up on a kernel call that hangs this long (default 300)"},
    {"resume", "", "Finish a restart that was cut short"},
    {"rollback", "", "Undo a restart that was cut short"},
    {"discard", "", "Forget a restart that was cut short, and leave the host as it is"},
};

// Beside the helper in a build directory, and in sbin once installed.
std::filesystem::path restart_program(const std::string& helper) {
    const auto directory = std::filesystem::canonical(contains(helper, '/') ? helper : "/proc/self/exe").parent_path();
    const auto beside = directory / "rdma-stack-restart";
    return exists(beside) ? beside : (directory / RDMA_STACK_SBIN_FROM_BIN / "rdma-stack-restart").lexically_normal();
}

int run(const Invocation& invocation) {
    std::string program = restart_program(program_invocation_name);
    Strings arguments = invocation.arguments;
    std::vector<char*> argv{program.data()};
    for (std::string& argument : arguments)
        argv.push_back(argument.data());
    argv.push_back(nullptr);
    execv(program.c_str(), argv.data());
    const int code = errno;
    if (code == ENOENT)
        throw Error(cat("restart needs the program ", program, ", which is missing. It comes with the rdma-stack ",
                        "package, and is in no initramfs."));
    throw Error("cannot execute " + program, code);
}

} // namespace

constinit const Command restart_command{"restart", "[SELECTOR...]",
                                        "Reload the RDMA drivers, and put back what that loses", options, run};

} // namespace rdma_stack
