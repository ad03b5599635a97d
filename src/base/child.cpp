#include "base/child.h"

#include "base/error.h"
#include "base/text.h"

#include <csignal>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

namespace rdma_stack {
namespace {

using Status = ChildResult::Status;

constexpr int interrupting_signals[] = {SIGINT, SIGQUIT, SIGTERM};

// The answer is the status as a digit, the text, and a zero byte to show that it is whole.
[[noreturn]] void answer(const std::function<std::string()>& work, const Fd& pipe) {
    ChildResult result;
    try {
        result = {Status::done, work()};
    } catch (const InputError& error) {
        result = {Status::bad_input, error.what()};
    } catch (const std::exception& error) {
        result = {Status::failed, error.what()};
    }
    const std::string message = cat(static_cast<int>(result.status), result.text, '\0');
    for (std::string_view rest = message; !rest.empty();) {
        const ssize_t written = write(pipe.get(), rest.data(), rest.size());
        if (written < 0)
            break;
        rest.remove_prefix(written);
    }
    _exit(0);
}

ChildResult await_answer(const Fd& pipe, Milliseconds patience, Interruptions* interruptions) {
    const Milliseconds deadline = monotonic_now() + patience;
    std::string message;
    for (Milliseconds left = patience; left > 0; left = deadline - monotonic_now()) {
        pollfd sources[] = {{pipe.get(), POLLIN, 0}, {interruptions == nullptr ? -1 : interruptions->fd(), POLLIN, 0}};
        poll(sources, 2, static_cast<int>(std::min<Milliseconds>(left, 60'000)));
        if (interruptions != nullptr && interruptions->take())
            return {Status::interrupted, "interrupted"};
        if (sources[0].revents == 0)
            continue;
        char buffer[16 << 10];
        if (const ssize_t size = read(pipe.get(), buffer, sizeof buffer); size > 0)
            message.append(buffer, size);
        else if (message.ends_with('\0'))
            return {static_cast<Status>(message[0] - '0'), message.substr(1, message.size() - 2)};
        else
            return {Status::failed, "its process died; the kernel log may say why"};
    }
    return {Status::timed_out, cat("no answer after ", patience / 1000, " s")};
}

} // namespace

Interruptions::Interruptions() {
    for (const int number : {SIGHUP, SIGPIPE, SIGTSTP, SIGTTOU})
        signal(number, SIG_IGN);
    sigset_t set;
    sigemptyset(&set);
    for (const int number : interrupting_signals)
        sigaddset(&set, number);
    // Children inherit the mask, so a signal to the whole unit does not cut a step short either.
    sigprocmask(SIG_BLOCK, &set, nullptr);
    signals_ = Fd(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
    if (!signals_)
        throw Error("cannot catch signals", errno);
}

bool Interruptions::take() {
    signalfd_siginfo pending[std::size(interrupting_signals)];
    return read(signals_.get(), pending, sizeof pending) > 0;
}

void detach_from_caller() {
    setsid();
    const Fd nothing(open("/dev/null", O_RDWR));
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
        dup2(nothing.get(), fd);
}

ChildResult run_in_child(const std::function<std::string()>& work, Milliseconds patience,
                         Interruptions* interruptions) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return {Status::failed, Error("cannot make a pipe", errno).what()};
    const Fd from_child(ends[0]);
    pid_t child = 0;
    {
        const Fd to_parent(ends[1]);
        child = fork();
        if (child < 0)
            return {Status::failed, Error("cannot start a process", errno).what()};
        if (child == 0) {
            if (interruptions != nullptr)
                prctl(PR_SET_PDEATHSIG, SIGKILL);
            detach_from_caller();
            answer(work, to_parent);
        }
    }
    ChildResult result = await_answer(from_child, patience, interruptions);
    // It is not reaped yet, so the pid is still its own.
    if (interruptions != nullptr && (result.status == Status::timed_out || result.status == Status::interrupted))
        kill(child, SIGKILL);
    for (int tries = 0; tries < 500 && waitpid(child, nullptr, WNOHANG) == 0; ++tries)
        sleep_for(2);
    return result;
}

} // namespace rdma_stack
