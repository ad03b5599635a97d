#include "base/program.h"

#include "base/error.h"
#include "base/handle.h"
#include "base/retry.h"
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

std::vector<char*> c_strings(Strings& strings) {
    std::vector<char*> pointers;
    for (std::string& each : strings)
        pointers.push_back(each.data());
    pointers.push_back(nullptr);
    return pointers;
}

// `streams` are its stdin, stdout and stderr, with -1 for /dev/null.
pid_t spawn(Strings arguments, std::optional<Strings> environment, std::array<int, 3> streams) {
    // If our caller ignores SIGCHLD, the exit status is thrown away.
    std::signal(SIGCHLD, SIG_DFL);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    const Handle<posix_spawn_file_actions_t, posix_spawn_file_actions_destroy> owner(&actions);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO, STDIN_FILENO})
        if (streams[stream] < 0)
            posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
        else
            posix_spawn_file_actions_adddup2(&actions, streams[stream], stream);

    // systemd starts us with SIGPIPE ignored, and a restart blocks others.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    if (environment)
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    pid_t pid = 0;
    if (const int error = posix_spawn(&pid, arguments[0].c_str(), &actions, &attributes, c_strings(arguments).data(),
                                      environment ? c_strings(*environment).data() : environ))
        throw Error(cat("cannot run ", arguments[0]), error);
    return pid;
}

// Is killed unless it has ended.
class Process {
public:
    Process(pid_t pid, bool leads_group) : pid_(pid), leads_group_(leads_group) {}
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;

    // One that is stuck in a driver cannot be killed, and is left behind.
    ~Process() {
        if (!status_ && kill(leads_group_ ? -pid_ : pid_, SIGKILL) == 0)
            wait_until(1000, [&] { return status().has_value(); });
    }

    // Its wait status, or nothing while it runs.
    std::optional<int> status() {
        if (int code = 0; !status_ && waitpid(pid_, &code, WNOHANG) == pid_)
            status_ = code;
        return status_;
    }

private:
    pid_t pid_;
    bool leads_group_;
    std::optional<int> status_;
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
                          const std::function<void(std::string_view)>& on_output,
                          const std::optional<Strings>& environment) {
    const Milliseconds deadline = monotonic_now() + timeout;
    Pipe output;
    Pipe messages;
    const int errors_to = (environment ? output : messages).write_end.get();
    Process process(spawn(arguments, environment, {-1, output.write_end.get(), errors_to}), environment.has_value());
    output.write_end = Fd();
    messages.write_end = Fd();

    ProgramResult result;
    // One read empties a pipe, also where pages have 64 KiB.
    std::string buffer(std::size_t{1} << 20U, '\0');
    std::array<pollfd, 2> pipes{{{output.read_end.get(), POLLIN, 0}, {messages.read_end.get(), POLLIN, 0}}};
    // Its exit ends the wait, since what it leaves running may keep the pipes open.
    std::optional<int> status;
    while (!status) {
        if (monotonic_now() >= deadline)
            return {.timed_out = true, .messages = result.messages};
        status = process.status();
        const int pause = pipes[0].fd < 0 && pipes[1].fd < 0 ? 1 : 20;
        if (poll(pipes.data(), pipes.size(), status ? 0 : pause) < 0 && errno != EINTR)
            throw Error(cat("cannot wait for ", arguments[0]), errno);
        if (const std::string_view text = read_ready(pipes[0], buffer); !text.empty())
            on_output(text);
        result.messages += read_ready(pipes[1], buffer);
        result.messages.erase(0, std::max(result.messages.size(), kept_messages) - kept_messages);
    }
    // Without a reader, the next line that a daemon prints would end it.
    if (pollfd rest{output.read_end.get(), 0, 0}; poll(&rest, 1, 0) == 0)
        spawn({"/bin/cat"}, Strings(), {rest.fd, -1, -1});

    if (WIFSIGNALED(*status))
        result.signal = WTERMSIG(*status);
    else
        result.exit_code = WEXITSTATUS(*status);
    return result;
}

} // namespace rdma_stack
