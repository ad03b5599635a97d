#include "restart/restart.h"

#include "apply/background.h"
#include "base/error.h"
#include "base/log.h"
#include "base/retry.h"
#include "host/modules/deny_list.h"
#include "host/modules/module_options.h"
#include "host/modules/outdated_modules.h"
#include "host/rdma/disturbances.h"
#include "host/system/hostname.h"
#include "host/system/restart_files.h"
#include "restart/restore/restore.h"
#include "settings/hooks.h"

namespace rdma_stack {
namespace {

using Mode = RestartOptions::Mode;

// Keeps out a second restart. The lock that makes `load` skip is taken later, so that a refusal costs no load.
constexpr const char* one_restart_lock_path = "/run/rdma-stack/restart-claim.lock";

std::vector<Obstacle> obstacles_from(const Json& list) {
    std::vector<Obstacle> obstacles;
    for (const Json& item : list.items())
        obstacles.push_back({item["id"].string(), item["message"].string(), item["advice"].string()});
    return obstacles;
}

void require_live_host_and_root(const Root& root) {
    if (geteuid() != 0)
        throw Error("a restart needs root, even with --dry-run: only root can see who is using the devices");
    if (const auto where = foreign_environment(root))
        throw Error(cat("cannot restart the host's RDMA stack from ", *where, "; run this on the host itself"));
}

RestartReport refusal(Obstacle obstacle) {
    return {.outcome = RestartOutcome::refused, .obstacles = {std::move(obstacle)}};
}

RestartReport refusal_while_running() {
    return refusal({"running", "another restart is running", "wait for it to finish"});
}

// A dry run only looks whether the locks are free.
bool keep_others_out(const Root& root, bool acting, std::optional<Lock>& lock) {
    if (acting)
        lock = Lock::take(root, one_restart_lock_path, 0);
    const auto is_taken = [&](const char* path) { return Lock::holder(root, path) == Lock::Holder::other_process; };
    return acting == lock.has_value() && !is_taken(one_restart_lock_path) && !is_taken(restart_lock_path);
}

// Nothing under --if-needed, if no module is outdated.
std::optional<RestartRequest> choose_request(const Root& root, const RestartOptions& options, RestartReport& report) {
    RestartRequest request = options.request;
    if (!options.if_needed && request.scope != Scope::hardware)
        return request;
    const OutdatedModules outdated = read_outdated_modules(root);
    request.outdated_modules = outdated.names;
    if (!options.if_needed)
        return request;
    if (!outdated.errors.empty())
        throw Error("cannot tell whether a restart is needed: " + join(outdated.errors, "; "));
    report.unchecked = outdated.unchecked;
    if (outdated.names.empty())
        return std::nullopt;
    report.reasons = outdated.reasons;
    if (!options.scope_was_given)
        request.scope = outdated.scope;
    if (request.scope < outdated.scope)
        report.obstacles.push_back({"scope",
                                    cat("--scope=", scope_name(request.scope), " would not pick up all changes"),
                                    cat("use --scope=", scope_name(outdated.scope), ", or leave --scope out")});
    return request;
}

// The journal to run, with what stands in its way in `report`.
std::optional<Journal> prepare(const Root& root, const Config& config, const RestartOptions& options,
                               RestartReport& report) {
    const int caller = parse_number<int>(root.link_name("/proc/self").value_or("")).value_or(0);
    if (options.mode == Mode::start) {
        const std::optional<RestartRequest> request = choose_request(root, options, report);
        if (!request)
            return std::nullopt;
        const auto question = [&] {
            const auto [job, obstacles] = assess(root, config, *request, caller);
            return Json::object({{"journal", journal_to_json({job})}, {"obstacles", obstacles_to_json(obstacles)}});
        };
        const Json answer = ask_child(question, options.timeouts.step);
        std::ranges::move(obstacles_from(answer["obstacles"]), std::back_inserter(report.obstacles));
        const Journal journal = journal_from_json(answer["journal"]);
        return journal.job.empty() && report.obstacles.empty() ? std::nullopt : std::optional(journal);
    }
    std::optional<Journal> journal = read_journal(root);
    if (!journal)
        return std::nullopt;
    journal->job.force.all |= options.request.force.all;
    std::ranges::copy(options.request.force.ids, std::back_inserter(journal->job.force.ids));
    if (options.mode == Mode::rollback)
        journal->phase = Phase::rollback;
    // Hours may have passed, and jobs may have started on the devices that are left.
    if (journal->phase == Phase::teardown && root.live())
        report.obstacles = obstacles_from(ask_child(
            [&] { return obstacles_to_json(assess_again(root, journal->job, caller)); }, options.timeouts.step));
    return journal;
}

void accept_options(const Root& root, const Job& job) {
    Strings modules, errors;
    for (const SavedModule& module : job.modules)
        modules.push_back(module.name);
    if (!modules.empty())
        attempt(errors, [&] { accept_loaded_options(root, modules); });
    for (const std::string& error : errors)
        log_warning(error);
}

void carry_out(const Root& root, const Journal& journal, Timeouts timeouts, Progress& progress, RestartReport& report) {
    std::optional<Lock> lock = Lock::take(root, restart_lock_path, 0);
    if (!lock)
        throw Error(cat("another process holds ", restart_lock_path, "; lslocks shows which"));
    LiveMachine machine(root, timeouts, progress);
    for (const Obstacle& obstacle : report.obstacles)
        progress.forced(obstacle);
    for (const Adapter& adapter : journal.job.adapters)
        note_disturbance_of_function(root, adapter.is_software() ? "" : adapter.bus_device);
    report.run = run_journal(journal, machine);
    // In a later phase, a module may have been loaded before modprobe.d was last edited.
    if (journal.phase == Phase::teardown && !report.run.rolled_back)
        accept_options(root, journal.job);
    // An `install` line in modprobe.d may load another file.
    if (!report.reasons.empty() && !report.run.rolled_back)
        for (const std::string& reason : read_outdated_modules(root).reasons)
            report.run.shortfall.lost.push_back("the change that the restart was for: " + reason);
    const Shortfall& shortfall = report.run.shortfall;
    report.pending = !shortfall.missing.empty();
    if (!report.pending)
        root.remove(restart_journal_path);
    report.outcome = report.pending || !shortfall.lost.empty() ? RestartOutcome::incomplete
                     : report.run.rolled_back                  ? RestartOutcome::rolled_back
                                                               : RestartOutcome::restarted;

    // A hook's `load` may have been skipped since the step that loads.
    lock.reset();
    const auto catch_up = [&] {
        apply_without_hooks(root);
        return "";
    };
    run_in_child(catch_up, timeouts.step);
}

RestartReport discard(const Root& root, bool dry_run) {
    std::optional<Lock> lock;
    if (!root.exists(restart_journal_path))
        return {};
    if (!keep_others_out(root, !dry_run, lock))
        return refusal_while_running();
    if (dry_run)
        return {.outcome = RestartOutcome::planned, .pending = true};
    remove_deny_list(root);
    root.remove(restart_journal_path);
    // While the restart ran, events only queued the settings of the devices that came back.
    lock.reset();
    if (root.live())
        start_background_pass(root);
    return {.outcome = RestartOutcome::discarded};
}

} // namespace

RestartReport restart(const Root& root, const Config& config, const RestartOptions& options, Progress& progress) {
    if (options.mode == Mode::discard)
        return discard(root, options.dry_run);
    const bool live = root.live(), acting = live && !options.dry_run;
    if (live)
        require_live_host_and_root(root);
    std::optional<Lock> lock;
    if (!keep_others_out(root, acting, lock))
        return refusal_while_running();
    if (options.mode == Mode::start && root.exists(restart_journal_path)) {
        RestartReport report =
            refusal({"pending", "an earlier restart did not finish",
                     "finish it with --resume, undo it with --rollback, or forget it with --discard"});
        report.pending = true;
        return report;
    }
    // The last step of a restart that was killed may still be at work.
    std::optional<int> hung;
    if (live &&
        !wait_until(acting ? options.timeouts.wait : 0, [&] { return !(hung = slot_holder(root, step_slot_path, 0)); }))
        return refusal({"hung-call", cat("a kernel call of an earlier restart still hangs, in pid ", hung.value_or(0)),
                        "end what uses the device (see /proc/PID/stack and the kernel log), or reboot"});

    RestartReport report;
    std::optional<Journal> journal = prepare(root, config, options, report);
    if (!journal)
        return report;
    journal->job.has_hooks = !list_hooks(root).empty();
    report.job = journal->job;
    report.plan = remaining_steps(*journal);
    report.pending = options.mode != Mode::start;
    if (!blocking(report.obstacles, report.job.force).empty())
        report.outcome = RestartOutcome::refused;
    else if (!acting)
        report.outcome = RestartOutcome::planned;
    else
        carry_out(root, *journal, options.timeouts, progress, report);
    return report;
}

Json obstacles_to_json(const std::vector<Obstacle>& obstacles) {
    Json list = Json::array();
    for (const Obstacle& each : obstacles)
        list.push(Json::object(
            {{"id", each.id}, {"message", each.message}, {"advice", each.advice}, {"forceable", each.forceable()}}));
    return list;
}

Strings RestartReport::missing() const {
    Strings all = run.shortfall.missing;
    all.insert(all.end(), run.shortfall.lost.begin(), run.shortfall.lost.end());
    return all;
}

} // namespace rdma_stack
