#pragma once

#include "base/child.h"
#include "restart/plan/journal.h"
#include "restart/plan/steps.h"
#include "restart/verify/shortfall.h"

namespace rdma_stack {

struct StepResult {
    Step step;
    bool in_rollback = false;
    ChildResult::Status status = ChildResult::Status::done;
    std::string error;
    Milliseconds duration = 0;
};

// All that a restart does to the world.
class Machine {
public:
    virtual ~Machine() = default;
    // Throws Error.
    virtual void save(const Journal& journal) = 0;
    // Without `may_wait`, a step that waits looks only once.
    virtual StepResult run(const Step& step, const Job& job, bool may_wait) = 0;
    virtual Shortfall compare(const Job& job) = 0;
    // Whether SIGINT or SIGTERM came since the last call.
    virtual bool interrupted() = 0;
};

struct RunResult {
    std::vector<StepResult> steps;
    bool rolled_back = false;
    // Why it rolled back.
    std::string cause;
    Shortfall shortfall;
};

// The steps that are left of a journal, if none fails. A rollback may have to take the stack down again first.
std::vector<Step> remaining_steps(const Journal& journal);

// Runs a journal to its end. It throws Error only if the journal cannot be saved before the first step.
RunResult run_journal(Journal journal, Machine& machine);

} // namespace rdma_stack
