#include "settings/hook_process.h"

#include "base/child.h"
#include "base/error.h"

#include <csignal>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>

namespace rdma_stack {
namespace {

constexpr std::size_t most_output = 1 << 20;
constexpr std::size_t kept_output = 2048;
constexpr int cannot_run = 127;

[[noreturn]] void become_hook(std::string path, Strings environment, const Fd& output) noexcept {
    // Its own session makes it the leader of a process group, too.
    detach_from_caller();
    dup2(output.get(), STDOUT_FILENO);
    dup2(output.get(), STDERR_FILENO);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    // systemd starts a service with this ignored.
    std::signal(SIGPIPE, SIG_DFL);
    umask(022);
    std::vector<char*> variables;
    for (std::string& variable : environment)
        variables.push_back(variable.data());
    variables.push_back(nullptr);
    char* const arguments[] = {path.data(), nullptr};
    if (chdir("/") == 0)
        execve(path.c_str(), arguments, variables.data());
    perror("cannot run it");
    _exit(cannot_run);
}

std::string failure_of(int status) {
    if (WIFSIGNALED(status))
        return cat("was ended by signal ", WTERMSIG(status));
    return WEXITSTATUS(status) == 0 ? "" : cat("exited with ", WEXITSTATUS(status));
}

} // namespace

HookRun run_hook(const std::string& path, Strings environment, Milliseconds limit) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        throw Error("cannot make a pipe", errno);
    // We keep the writing end too, so that only the hook's exit ends the wait, and not what it leaves running.
    const Fd from_hook(ends[0]), to_us(ends[1]);
    std::signal(SIGCHLD, SIG_DFL);
    const pid_t hook = fork();
    if (hook < 0)
        throw Error("cannot start a process", errno);
    if (hook == 0)
        become_hook(path, std::move(environment), to_us);

    HookRun run;
    const Milliseconds deadline = monotonic_now() + limit;
    std::optional<int> status;
    for (std::size_t printed = 0; printed <= most_output && monotonic_now() < deadline;) {
        char buffer[16 << 10];
        pollfd ready{from_hook.get(), POLLIN, 0};
        if (poll(&ready, 1, status ? 0 : 20) > 0) {
            const std::size_t size = std::max<ssize_t>(read(ready.fd, buffer, sizeof buffer), 0);
            run.output.append(buffer, std::min(size, kept_output - run.output.size()));
            if (printed += size; printed > most_output)
                run.failure = "printed more than 1 MiB, and was killed";
        } else if (status) {
            return {failure_of(*status), run.output};
        } else if (int code = 0; waitpid(hook, &code, WNOHANG) == hook) {
            status = code;
        }
    }
    if (run.failure.empty())
        run.failure = cat("ran for more than ", limit / 1000, " s, and was killed");
    kill(-hook, SIGKILL);
    // One that is stuck in a driver cannot be killed, and is left behind.
    for (int tries = 0; tries < 100 && waitpid(hook, nullptr, WNOHANG) == 0; ++tries)
        sleep_for(10);
    return run;
}

} // namespace rdma_stack
