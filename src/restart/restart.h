#pragma once

#include "restart/assess/assessment.h"
#include "restart/reload/live_machine.h"

namespace rdma_stack {

struct RestartOptions {
    enum class Mode { start, resume, rollback, discard };

    Mode mode = Mode::start;
    RestartRequest request;
    bool dry_run = false;
    // Only for outdated modules. They choose the scope, unless it was given.
    bool if_needed = false;
    bool scope_was_given = false;
    Timeouts timeouts;
};

enum class RestartOutcome { nothing_to_do, refused, planned, restarted, rolled_back, incomplete, discarded };

struct RestartReport {
    RestartOutcome outcome = RestartOutcome::nothing_to_do;
    // What made it needed, under --if-needed.
    Strings reasons;
    // The modules for which that could not be told.
    Strings unchecked;
    Job job;
    std::vector<Obstacle> obstacles;
    std::vector<Step> plan;
    RunResult run;
    // The journal is kept, for --resume.
    bool pending = false;

    // All that is not back.
    Strings missing() const;
    bool failed() const { return outcome == RestartOutcome::incomplete || !run.cause.empty(); }
};

// Under --root it only plans. Throws Error, and then nothing has changed.
RestartReport restart(const Root& root, const Config& config, const RestartOptions& options, Progress& progress);

Json obstacles_to_json(const std::vector<Obstacle>& obstacles);

} // namespace rdma_stack
