// The restart is a program of its own, in cli/restart. The helper knows only its options, and executes it.
#include "base/error.h"
#include "cli/command.h"

#include <filesystem>
#include <unistd.h>

namespace rdma_stack {
namespace {

constexpr Option options[] = {
    {"scope", "driver|stack|hardware", "How much to reload (default driver)"},
    {"if-needed", "", "Only after a module's file or options have changed, with the least scope"},
    {"stop-services", "", "Stop the RDMA services that hold a device, and start them afterwards"},
    {"force", "[ID,...]", "Go past those obstacles, or all that allow it; never the root file system"},
    dry_run_option,
    {"timeout", "SECONDS", "How long to wait for ports to be active again (default 120)"},
    {"step-timeout", "SECONDS", "When to abandon a kernel call that hangs (default 300)"},
    {"resume", "", "Finish a pending restart"},
    {"rollback", "", "Undo a pending restart"},
    {"discard", "", "Forget a pending restart"},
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

constinit const Command restart_command{"restart", "[SELECTOR...]", "Restart the RDMA stack safely", options, run};

} // namespace rdma_stack
