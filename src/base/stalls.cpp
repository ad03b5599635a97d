#include "base/stalls.h"

#include "base/child.h"
#include "base/error.h"
#include "base/log.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

namespace rdma_stack {
namespace {

using Answers = std::vector<std::optional<std::string>>;

constexpr Milliseconds least_patience = 20;
constexpr std::size_t largest_answer = 64 << 10;

[[noreturn]] void make_calls(const BlockingCalls& calls, std::size_t first, const Fd& parent) noexcept {
    detach_from_caller();
    for (std::size_t i = first; i < calls.count; ++i) {
        const std::string answer = calls.call(i);
        // With its zero byte, since an empty packet would read as the end.
        if (send(parent.get(), answer.c_str(), answer.size() + 1, MSG_NOSIGNAL) < 0) {
            log_to_system("");
            calls.finish_late(i, answer);
            break;
        }
    }
    _exit(0);
}

// Returns whether the child fell silent.
bool collect_answers(const Fd& child, Milliseconds patience, Answers& answers) {
    std::string packet(largest_answer, '\0');
    for (bool silent = false;;) {
        // After this, each answer has either reached us or fails to be sent.
        if (pollfd ready{child.get(), POLLIN, 0}; !silent && poll(&ready, 1, static_cast<int>(patience)) == 0)
            silent = shutdown(child.get(), SHUT_RD) == 0;
        const ssize_t size = recv(child.get(), packet.data(), packet.size(), 0);
        if (size <= 0)
            return silent;
        answers.emplace_back(packet.substr(0, size - 1));
    }
}

} // namespace

Answers call_past_stalls(const BlockingCalls& calls, Milliseconds patience) {
    Answers answers;
    for (; answers.size() < calls.count; patience = std::max(patience / 2, least_patience)) {
        int ends[2];
        if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
            throw Error("cannot make a socket pair", errno);
        Fd to_child(ends[0]), to_parent(ends[1]);
        const pid_t child = fork();
        if (child < 0)
            throw Error("cannot start a process", errno);
        (child == 0 ? to_child : to_parent) = Fd();
        if (child == 0)
            make_calls(calls, answers.size(), to_parent);
        if (!collect_answers(to_child, patience, answers))
            waitpid(child, nullptr, 0);
        if (answers.size() < calls.count)
            answers.emplace_back();
    }
    return answers;
}

} // namespace rdma_stack
