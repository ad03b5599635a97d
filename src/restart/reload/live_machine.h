#pragma once

#include "base/clock.h"
#include "restart/plan/steps.h"

namespace rdma_stack {

// Does one step on the live host. It waits for at most `patience`, but a kernel call may hang.
// `caller` is the pid of the command that the admin started. Throws Error.
void perform(const Step& step, const Job& job, Milliseconds patience, int caller);

// How long a step waits for what it needs, given --timeout.
Milliseconds longest_wait(Action action, Milliseconds timeout);
// Whether a step does little but wait, and can be cut short without harm.
bool is_waiting(Action action);

} // namespace rdma_stack
