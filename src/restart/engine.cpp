#include "restart/engine.h"

#include "base/error.h"
#include "base/log.h"

namespace rdma_stack {
namespace {

using Status = ChildResult::Status;

class Run {
public:
    Run(Journal journal, Machine& machine) : journal_(std::move(journal)), machine_(machine) {}

    RunResult finish() {
        machine_.save(journal_);
        const Job& job = journal_.job;
        // After a kill it is not known how far a rollback had come.
        bool came_up = journal_.phase != Phase::teardown;
        if (journal_.phase == Phase::teardown && go_forward(teardown_steps(job))) {
            journal_.phase = Phase::restore;
            came_up = true;
        }
        if (journal_.phase != Phase::restore || !go_forward(restore_steps(job, false)))
            roll_back(came_up);
        result_.shortfall = machine_.compare(job);
        return std::move(result_);
    }

private:
    bool run(const Step& step, bool may_wait) {
        journal_.step = step_text(step);
        try {
            machine_.save(journal_);
        } catch (const Error& error) {
            // The copy that is there names an earlier phase, and any phase can be begun again.
            log_warning(error.what());
        }
        result_.steps.push_back(machine_.run(step, journal_.job, may_wait));
        result_.steps.back().in_rollback = result_.rolled_back;
        return result_.steps.back().status == Status::done;
    }

    bool go_forward(const std::vector<Step>& steps) {
        for (const Step& step : steps) {
            if (machine_.interrupted())
                result_.cause = "interrupted";
            else if (!run(step, true))
                result_.cause = result_.steps.back().status == Status::interrupted
                                    ? "interrupted"
                                    : cat("could not ", step_text(step), ": ", result_.steps.back().error);
            if (!result_.cause.empty())
                return false;
        }
        return true;
    }

    // A module that is loaded with the new options has to go again. sysfs does not show every option, so one may also
    // be why something is missing.
    bool must_reload(bool came_up) {
        if (journal_.job.modules.empty() ||
            (!result_.steps.empty() && result_.steps.back().status == Status::timed_out))
            return false;
        const Shortfall now = machine_.compare(journal_.job);
        const auto is_device = [](const std::string& line) { return line.starts_with("device "); };
        return !now.parameter_changes.empty() ||
               (came_up && std::any_of(now.missing.begin(), now.missing.end(), is_device));
    }

    // A rollback goes on past failures, to put back all that it can.
    void roll_back(bool came_up) {
        const Job& job = journal_.job;
        const bool had_waited = !result_.steps.empty() && result_.steps.back().step.action == Action::await_ports;
        journal_.phase = Phase::rollback;
        result_.rolled_back = true;
        // Jobs may have started on the devices that came back.
        const bool reload = must_reload(came_up) && run({Action::confirm_idle}, true);
        if (reload)
            for (const Step& step : teardown_steps(job))
                if (!run(step, true))
                    break;
        for (const Step& step : restore_steps(job, true)) {
            // A signal skips a wait, but not one that it came long before.
            machine_.interrupted();
            run(step, step.action != Action::await_ports || reload || !had_waited);
        }
    }

    Journal journal_;
    Machine& machine_;
    RunResult result_;
};

} // namespace

std::vector<Step> remaining_steps(const Journal& journal) {
    std::vector<Step> steps = journal.phase == Phase::teardown ? teardown_steps(journal.job) : std::vector<Step>();
    for (Step& step : restore_steps(journal.job, journal.phase == Phase::rollback))
        steps.push_back(std::move(step));
    return steps;
}

RunResult run_journal(Journal journal, Machine& machine) {
    return Run(std::move(journal), machine).finish();
}

} // namespace rdma_stack
