#pragma once

#include "restart/assess/assessment.h"
#include "restart/reload/run_journal.h"

namespace rdma_stack {

struct RestartOptions {
    enum class Mode { start, resume, rollback };

    Mode mode = Mode::start;
    RestartRequest request;
    bool dry_run = false;
    // For ports and network managers.
    Milliseconds timeout = 0;
    // For one step, on top of what it may wait.
    Milliseconds step_timeout = 0;

    // Told of obstacles that --force goes past, and of each step as it begins and ends.
    std::function<void(const Obstacle&)> on_forced;
    std::function<void(const Step&)> on_step;
    std::function<void(const StepResult&)> on_result;
    std::function<void()> on_rollback;
};

enum class RestartOutcome { nothing_to_do, refused, planned, restarted, rolled_back, incomplete, discarded };

struct RestartReport {
    RestartOutcome outcome = RestartOutcome::nothing_to_do;
    Job job;
    std::vector<Obstacle> obstacles;
    std::vector<Step> plan;
    RunResult run;
    // The journal is kept, for --resume.
    bool pending = false;
};

// Under --root it only plans. Throws Error, and then nothing has changed.
RestartReport restart(const Root& root, const Config& config, const RestartOptions& options);

// Forgets a pending restart.
RestartReport discard_restart(const Root& root, bool dry_run);

Json obstacle_to_json(const Obstacle& obstacle);

} // namespace rdma_stack
