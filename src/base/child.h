#pragma once

#include "base/clock.h"
#include "base/handle.h"

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace rdma_stack {

// From its making until the process ends, a lost terminal or a closed pipe is ignored, and SIGINT, SIGQUIT and
// SIGTERM are only noted.
class Interruptions {
public:
    Interruptions();

    // Whether one came since the last call.
    bool take();

private:
    Fd signals_;
};

// For a child that may be left behind: it must not keep open the pipe that our caller reads.
void detach_from_caller();

// A fork that calls into a driver, since a call that is stuck there can neither be interrupted nor killed.
class Child {
public:
    // An answer has no zero byte. Once nobody listens the result is false, and the child logs to the journal.
    using Send = std::function<bool(const std::string& answer)>;

    // Throws Error.
    explicit Child(const std::function<void(const Send&)>& work);

    // The next answer. Nothing if the child has ended, or stays silent for that long.
    std::optional<std::string> receive(Milliseconds patience);
    // Each answer has now either reached us, and can still be received, or fails to be sent.
    void stop_listening();
    bool has_ended() const { return ended_; }
    // For a child that has ended or given its last answer.
    void reap() const;
    int pid() const { return pid_; }

private:
    int pid_ = 0;
    Fd socket_;
    std::string received_;
    bool listening_ = true;
    bool ended_ = false;
};

// Calls that a driver may block for any time, one for each of `count` things.
struct BlockingCalls {
    std::size_t count = 0;
    std::function<std::string(std::size_t)> call;
    // Runs in a child that was left behind, when its call returns after all.
    std::function<void(std::size_t, const std::string& answer)> finish_late;
};

// Makes the calls in a child. After `patience` that child is left behind, its answer is nothing, and a new one goes on
// with the rest. Each stall halves the patience, so all of them together take about twice that. Throws Error.
std::vector<std::optional<std::string>> call_past_stalls(const BlockingCalls& calls, Milliseconds patience);

struct ChildResult {
    enum class Status { done, failed, bad_input, timed_out, interrupted };
    Status status = Status::failed;
    // What the work returned, or else what went wrong.
    std::string text;
};

// One call. The child is left behind at the deadline, and may outlive us: a driver that is probed with a fatal signal
// pending comes up half broken. Only work that is given `interruptions` is killed, by one of those, at the deadline,
// or when we end.
ChildResult run_in_child(const std::function<std::string()>& work, Milliseconds patience,
                         Interruptions* interruptions = nullptr);

} // namespace rdma_stack
