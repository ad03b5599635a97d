#include "base/child.h"

#include "base/error.h"
#include "base/log.h"

#include <csignal>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

namespace rdma_stack {
namespace {

using Status = ChildResult::Status;

constexpr int interrupting_signals[] = {SIGINT, SIGQUIT, SIGTERM};
constexpr Milliseconds least_patience = 20;

[[noreturn]] void work_and_exit(const std::function<void(const Child::Send&)>& work, const Fd& parent) noexcept {
    detach_from_caller();
    try {
        work([&](const std::string& answer) {
            const bool heard = send(parent.get(), answer.c_str(), answer.size() + 1, MSG_NOSIGNAL) ==
                               static_cast<ssize_t>(answer.size() + 1);
            if (!heard)
                log_to_system("");
            return heard;
        });
    } catch (const std::exception& error) {
        log_to_system("");
        log_error(error.what());
    }
    _exit(0);
}

// The status as a digit, then the text.
std::string answer_of(const std::function<std::string()>& work) {
    try {
        return cat(static_cast<int>(Status::done), work());
    } catch (const InputError& error) {
        return cat(static_cast<int>(Status::bad_input), error.what());
    } catch (const std::exception& error) {
        return cat(static_cast<int>(Status::failed), error.what());
    }
}

ChildResult await_answer(Child& child, Milliseconds patience, Interruptions* interruptions) {
    for (const Milliseconds deadline = monotonic_now() + patience; monotonic_now() < deadline;) {
        const auto answer = child.receive(least_patience);
        if (interruptions != nullptr && interruptions->take())
            return {Status::interrupted, "interrupted"};
        if (answer)
            return {static_cast<Status>(answer->front() - '0'), answer->substr(1)};
        if (child.has_ended())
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

Child::Child(const std::function<void(const Send&)>& work) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        throw Error("cannot make a socket pair", errno);
    socket_ = Fd(ends[0]);
    const Fd to_parent(ends[1]);
    pid_ = fork();
    if (pid_ < 0)
        throw Error("cannot start a process", errno);
    if (pid_ == 0) {
        socket_ = Fd();
        work_and_exit(work, to_parent);
    }
}

std::optional<std::string> Child::receive(Milliseconds patience) {
    const Milliseconds deadline = monotonic_now() + patience;
    for (std::size_t searched = 0;;) {
        if (const std::size_t end = received_.find('\0', searched); end != std::string::npos) {
            std::string answer = received_.substr(0, end);
            received_.erase(0, end + 1);
            return answer;
        }
        searched = received_.size();
        // Only its end wakes us early, so that a child with many answers is not interrupted after each.
        pollfd end{socket_.get(), POLLRDHUP, 0};
        poll(&end, 1, static_cast<int>(std::min(patience, least_patience)));
        char buffer[16 << 10];
        ssize_t size = 0;
        while ((size = recv(socket_.get(), buffer, sizeof buffer, MSG_DONTWAIT)) > 0)
            received_.append(buffer, size);
        ended_ = ended_ || (size == 0 && listening_);
        if (received_.size() == searched && (size == 0 || monotonic_now() >= deadline))
            return std::nullopt;
    }
}

void Child::stop_listening() {
    listening_ = false;
    shutdown(socket_.get(), SHUT_RD);
}

void Child::reap() const {
    waitpid(pid_, nullptr, 0);
}

std::vector<std::optional<std::string>> call_past_stalls(const BlockingCalls& calls, Milliseconds patience) {
    std::vector<std::optional<std::string>> answers;
    for (; answers.size() < calls.count; patience = std::max(patience / 2, least_patience)) {
        Child child([&](const Child::Send& send) {
            for (std::size_t i = answers.size(); i < calls.count; ++i)
                if (const std::string answer = calls.call(i); !send(answer))
                    return calls.finish_late(i, answer);
        });
        do {
            auto answer = child.receive(patience);
            if (!answer) {
                child.stop_listening();
                answer = child.receive(0);
            }
            answers.push_back(std::move(answer));
        } while (answers.back() && answers.size() < calls.count);
        // One that has died is left for the settings service to reap, which then looks at its work again.
        if (answers.back())
            child.reap();
    }
    return answers;
}

ChildResult run_in_child(const std::function<std::string()>& work, Milliseconds patience,
                         Interruptions* interruptions) try {
    Child child([&](const Child::Send& send) {
        if (interruptions != nullptr)
            prctl(PR_SET_PDEATHSIG, SIGKILL);
        send(answer_of(work));
    });
    ChildResult result = await_answer(child, patience, interruptions);
    // It is not reaped yet, so the pid is still its own.
    if (interruptions != nullptr && (result.status == Status::timed_out || result.status == Status::interrupted))
        kill(child.pid(), SIGKILL);
    for (int tries = 0; tries < 500 && waitpid(child.pid(), nullptr, WNOHANG) == 0; ++tries)
        sleep_for(2);
    return result;
} catch (const Error& error) {
    return {Status::failed, error.what()};
}

} // namespace rdma_stack
