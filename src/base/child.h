#pragma once

#include "base/clock.h"
#include "base/handle.h"

#include <functional>
#include <string>

namespace rdma_stack {

// From its making until the process ends, a lost terminal or a closed pipe is ignored, and SIGINT, SIGQUIT and
// SIGTERM only leave a mark.
class Interruptions {
public:
    Interruptions();

    // Whether one came since the last call.
    bool take();
    int fd() const { return signals_.get(); }

private:
    Fd signals_;
};

struct ChildResult {
    enum class Status { done, failed, bad_input, timed_out, interrupted };
    Status status = Status::failed;
    // What the work returned, or else what went wrong.
    std::string text;
};

// For a child that may be abandoned: it must not keep open the pipe that our caller reads.
void detach_from_caller();

// Runs `work` in a child, since a call into a stuck driver cannot be interrupted or killed. The child is abandoned
// at the deadline, and may outlive us: a driver that is probed with a fatal signal pending comes up half broken.
// Only work that is given `interruptions` is killed, by one of those, at the deadline, or when we end.
ChildResult run_in_child(const std::function<std::string()>& work, Milliseconds patience,
                         Interruptions* interruptions = nullptr);

} // namespace rdma_stack
