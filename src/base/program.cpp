#include "base/program.h"

#include "base/error.h"
#include "base/handle.h"
#include "base/root.h"

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

namespace rdma_stack {
namespace {

constexpr std::size_t kept_messages = 4096;

struct Pipe {
    Pipe() {
        std::array<int, 2> ends{};
        if (pipe2(ends.data(), O_CLOEXEC) != 0)
            throw Error("cannot create a pipe", errno);
        read_end = Fd(ends[0]);
        write_end = Fd(ends[1]);
    }

    Fd read_end;
    Fd write_end;
};

class Child {
public:
    Child(Strings arguments, const Fd& output, const Fd& messages) {
        std::vector<char*> argv;
        for (std::string& argument : arguments)
            argv.push_back(argument.data());
        argv.push_back(nullptr);
        // If our caller ignores SIGCHLD, the exit status is thrown away.
        std::signal(SIGCHLD, SIG_DFL);

        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        const Handle<posix_spawn_file_actions_t, posix_spawn_file_actions_destroy> owner(&actions);
        int error = posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
        if (error == 0)
            error = posix_spawn_file_actions_adddup2(&actions, messages.get(), STDERR_FILENO);
        if (error == 0)
            error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
        if (error == 0)
            error = posix_spawn(&pid_, argv[0], &actions, nullptr, argv.data(), environ);
        if (error != 0)
            throw Error(cat("cannot run ", arguments[0]), error);
    }
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;

    // One that is stuck in a driver cannot be killed, and is left behind.
    ~Child() {
        if (pid_ > 0 && kill(pid_, SIGKILL) == 0)
            wait_until(monotonic_now() + 1000);
    }

    // Its wait status, or nothing if it still runs.
    std::optional<int> wait_until(Milliseconds deadline) {
        int status = 0;
        for (Milliseconds pause = 1; waitpid(pid_, &status, WNOHANG) == 0;
             pause = std::min<Milliseconds>(pause * 2, 50)) {
            if (monotonic_now() >= deadline)
                return std::nullopt;
            sleep_for(pause);
        }
        pid_ = 0;
        return status;
    }

private:
    pid_t pid_ = 0;
};

// Reads what is ready. At the end of the pipe, takes it out of the poll.
std::string_view read_ready(pollfd& pipe, std::string& buffer) {
    if (pipe.revents == 0)
        return {};
    const ssize_t count = read(pipe.fd, buffer.data(), buffer.size());
    if (count < 0 && errno != EINTR)
        throw Error("cannot read a program's output", errno);
    if (count == 0)
        pipe.fd = -1;
    return {buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
}

} // namespace

std::optional<std::string> find_program(std::string_view name, const Strings& extra_directories) {
    const char* variable = std::getenv("PATH");
    std::vector<std::string_view> directories = words(variable == nullptr ? "" : variable, ":");
    directories.insert(directories.end(), extra_directories.begin(), extra_directories.end());
    for (const std::string_view directory : directories) {
        std::string path = cat(directory, '/', name);
        const auto file = directory.starts_with('/') ? Root().status(path) : std::nullopt;
        if (file && S_ISREG(file->st_mode) && access(path.c_str(), X_OK) == 0)
            return path;
    }
    return std::nullopt;
}

ProgramResult run_program(const Strings& arguments, Milliseconds timeout,
                          const std::function<void(std::string_view)>& on_output) {
    const Milliseconds deadline = monotonic_now() + timeout;
    Pipe output;
    Pipe messages;
    Child child(arguments, output.write_end, messages.write_end);
    output.write_end = Fd();
    messages.write_end = Fd();

    ProgramResult result;
    std::string buffer(std::size_t{64} << 10U, '\0');
    std::array<pollfd, 2> pipes{{{output.read_end.get(), POLLIN, 0}, {messages.read_end.get(), POLLIN, 0}}};
    while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
        const Milliseconds left = deadline - monotonic_now();
        if (left <= 0) {
            result.timed_out = true;
            return result;
        }
        if (poll(pipes.data(), pipes.size(), static_cast<int>(std::min<Milliseconds>(left, 60'000))) < 0) {
            if (errno == EINTR)
                continue;
            throw Error(cat("cannot wait for ", arguments[0]), errno);
        }
        if (const std::string_view text = read_ready(pipes[0], buffer); !text.empty())
            on_output(text);
        result.messages += read_ready(pipes[1], buffer);
        result.messages.erase(0, std::max(result.messages.size(), kept_messages) - kept_messages);
    }

    const std::optional<int> status = child.wait_until(deadline);
    result.timed_out = !status;
    if (status && WIFSIGNALED(*status))
        result.signal = WTERMSIG(*status);
    else if (status)
        result.exit_code = WEXITSTATUS(*status);
    return result;
}

} // namespace rdma_stack
