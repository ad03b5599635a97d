#include "restart/reload/run_journal.h"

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
        bool began_to_load = journal_.phase != Phase::teardown;
        if (journal_.phase == Phase::teardown && go_forward(teardown_steps(job))) {
            journal_.phase = Phase::restore;
            began_to_load = true;
        }
        if (journal_.phase != Phase::restore || !go_forward(restore_steps(job, false)))
            roll_back(began_to_load);
        result_.shortfall = machine_.compare(job);
        if (job.has_hooks && has_hung_step())
            result_.shortfall.lost.emplace_back(
                "the work of the site's hooks, which were not waited for after a step hung");
        else if (job.has_hooks)
            run_hooks();
        if (keeps_new_options_ && !result_.shortfall.parameter_changes.empty())
            result_.shortfall.lost.emplace_back("the earlier module parameters");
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

    bool last_step_was(Action action) const {
        return !result_.steps.empty() && result_.steps.back().step.action == action;
    }

    std::optional<Step> hung_step() const {
        const bool hung = !result_.steps.empty() && result_.steps.back().status == Status::timed_out;
        return hung ? std::optional(result_.steps.back().step) : std::nullopt;
    }

    bool has_hung_step() const { return std::ranges::count(result_.steps, Status::timed_out, &StepResult::status) > 0; }

    // Last, so that what a hook sets wins. It is no reason to roll back, nor to keep the restart pending.
    void run_hooks() {
        machine_.interrupted();
        const bool was_whole = result_.shortfall.missing.empty();
        const bool has_ended = run({Action::run_hooks}, true);
        Shortfall& after = result_.shortfall = machine_.compare(journal_.job);
        if (was_whole)
            std::ranges::move(std::exchange(after.missing, {}), std::back_inserter(after.lost));
        if (!has_ended)
            after.lost.push_back("the end of the site's hooks: " + result_.steps.back().error);
    }

    // A module that is loaded with new options has to go again. sysfs does not show every option, so one may also be
    // why a device did not come back, in this run or in the one that is resumed.
    bool must_reload(bool began_to_load) {
        if (hung_step())
            return false;
        const Shortfall now = machine_.compare(journal_.job);
        const bool option_may_have_failed_probe =
            began_to_load &&
            (result_.steps.empty() || last_step_was(Action::restore_adapters) || last_step_was(Action::restore_links));
        return !now.parameter_changes.empty() || (option_may_have_failed_probe && now.lacks_device);
    }

    bool take_down_again() {
        // Jobs may have started on the devices that came back.
        return run({Action::confirm_idle}, true) &&
               std::ranges::all_of(teardown_steps(journal_.job), [&](const Step& step) { return run(step, true); });
    }

    // A rollback goes on past failures, to put back all that it can.
    void roll_back(bool began_to_load) {
        const Job& job = journal_.job;
        const std::optional<Step> hung = hung_step();
        const bool waited_for_ports = last_step_was(Action::await_ports);
        journal_.phase = Phase::rollback;
        result_.rolled_back = true;
        const bool wanted = must_reload(began_to_load);
        const bool reload = wanted && take_down_again();
        keeps_new_options_ = began_to_load && wanted && !reload;
        for (const Step& step : restore_steps(job, true)) {
            // It would only queue up behind the call that hangs.
            if (hung && hung->target == step.target &&
                (step.action == Action::bind || step.action == Action::load_as_before))
                continue;
            // A signal skips a wait, but not one that it came long before.
            machine_.interrupted();
            run(step, step.action != Action::await_ports || reload || !waited_for_ports);
        }
    }

    Journal journal_;
    Machine& machine_;
    RunResult result_;
    bool keeps_new_options_ = false;
};

} // namespace

std::vector<Step> remaining_steps(const Journal& journal) {
    std::vector<Step> steps = journal.phase == Phase::teardown ? teardown_steps(journal.job) : std::vector<Step>();
    std::ranges::move(restore_steps(journal.job, journal.phase == Phase::rollback), std::back_inserter(steps));
    if (journal.job.has_hooks)
        steps.push_back({Action::run_hooks});
    return steps;
}

RunResult run_journal(Journal journal, Machine& machine) {
    return Run(std::move(journal), machine).finish();
}

} // namespace rdma_stack
