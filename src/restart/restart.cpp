#include "restart/restart.h"

#include "base/error.h"
#include "host/modules/deny_list.h"
#include "host/system/hostname.h"
#include "host/system/restart_marks.h"
#include "load/load.h"
#include "restart/reload/live_machine.h"
#include "restart/restore/restore.h"

namespace rdma_stack {
namespace {

using Mode = RestartOptions::Mode;
using Status = ChildResult::Status;

// Keeps out a second restart. The lock that makes `load` skip is taken later, so that a refusal costs no load.
constexpr const char* claim_path = "/run/rdma-stack/restart-claim.lock";
// Each step's child holds this, so that one which is stuck in the kernel can be found later.
constexpr const char* step_mark_path = "/run/rdma-stack/restart-step.lock";

Strings strings_from(const Json& list) {
    Strings strings;
    for (const Json& item : list.items())
        strings.push_back(item.string());
    return strings;
}

// Even reading a stuck adapter can hang.
Json ask_child(const std::function<Json()>& question, Milliseconds patience) {
    const ChildResult result = run_in_child([&] { return question().dump(false); }, patience);
    if (result.status == Status::bad_input)
        throw InputError(result.text);
    if (result.status != Status::done)
        throw Error(result.status == Status::timed_out ? "cannot read the state of the host: " + result.text
                                                       : result.text);
    return Json::parse(result.text);
}

class LiveMachine : public Machine {
public:
    explicit LiveMachine(const RestartOptions& options) : options_(options) {}

    void save(const Journal& journal) override {
        if (journal.phase == Phase::rollback && !std::exchange(rolling_back_, true))
            options_.on_rollback();
        write_journal(Root(), journal);
    }

    StepResult run(const Step& step, const Job& job, bool may_wait) override {
        options_.on_step(step);
        const Milliseconds start = monotonic_now(),
                           patience = may_wait ? longest_wait(step.action, options_.timeout) : 0;
        const int caller = getpid();
        const ChildResult child = run_in_child(
            [&] {
                const Fd mark = mark_child_busy(step_mark_path);
                perform(step, job, patience, caller);
                return "";
            },
            options_.step_timeout + patience, is_waiting(step.action) ? &interruptions_ : nullptr);
        StepResult result{step, rolling_back_, child.status, child.text, monotonic_now() - start};
        options_.on_result(result);
        return result;
    }

    Shortfall compare(const Job& whole_job) override {
        Shortfall shortfall;
        attempt(shortfall.missing, [&] {
            const Json answer = ask_child(
                [&] {
                    NetNamespaces namespaces{Root()};
                    const Job job = without_ended_namespaces(whole_job, namespaces);
                    Strings lost = inactive_ports(job, namespaces);
                    for (std::string& storage : lost_storage(job))
                        lost.push_back(std::move(storage));
                    return Json::object(
                        {{"missing", missing_state(job, namespaces)},
                         {"lost", lost},
                         {"changes", changed_parameters(job)},
                         {"lacks_device", !absent_adapters(job, namespaces).empty() || lacks_port(job, namespaces)}});
                },
                options_.step_timeout);
            shortfall = {strings_from(answer["missing"]), strings_from(answer["lost"]), strings_from(answer["changes"]),
                         answer["lacks_device"].boolean()};
        });
        if (const auto pid = busy_child(step_mark_path))
            shortfall.missing.push_back(cat("the end of a kernel call that hangs, in pid ", *pid));
        return shortfall;
    }

    bool interrupted() override { return interruptions_.take(); }

private:
    const RestartOptions& options_;
    Interruptions interruptions_;
    bool rolling_back_ = false;
};

Json obstacles_to_json(const std::vector<Obstacle>& obstacles) {
    Json list = Json::array();
    for (const Obstacle& obstacle : obstacles)
        list.push(obstacle_to_json(obstacle));
    return list;
}

std::vector<Obstacle> obstacles_from(const Json& list) {
    std::vector<Obstacle> obstacles;
    for (const Json& item : list.items())
        obstacles.push_back(
            {item["id"].string(), item["message"].string(), item["advice"].string(), item["forceable"].boolean()});
    return obstacles;
}

Findings look_with_deadline(const Root& root, const Config& config, const RestartOptions& options) {
    if (!root.live())
        return look(root, config, options.request,
                    parse_number<int>(root.link_name("/proc/self").value_or("")).value_or(0));
    const int caller = getpid();
    const Json answer = ask_child(
        [&] {
            const Findings found = look(root, config, options.request, caller);
            return Json::object(
                {{"journal", journal_to_json({found.job})}, {"obstacles", obstacles_to_json(found.obstacles)}});
        },
        options.step_timeout);
    return {journal_from_json(answer["journal"]).job, obstacles_from(answer["obstacles"])};
}

void require_live_host_and_root() {
    if (geteuid() != 0)
        throw Error("a restart needs root, even with --dry-run: only root can see who is using the devices");
    if (const auto where = foreign_environment())
        throw Error(cat("cannot restart the host's RDMA stack from ", *where, "; run this on the host itself"));
}

RestartReport refusal(Obstacle obstacle) {
    obstacle.forceable = false;
    return {.outcome = RestartOutcome::refused, .obstacles = {std::move(obstacle)}};
}

RestartReport refusal_while_running() {
    return refusal({"running", "another restart is running", "wait for it to finish"});
}

// A dry run only looks whether the locks are free.
bool claim(const Root& root, bool acting, std::optional<Lock>& lock) {
    if (acting)
        lock = Lock::take(root, claim_path, 0);
    const auto is_taken = [&](const char* path) { return Lock::holder(root, path) == Lock::Holder::other_process; };
    return acting == lock.has_value() && !is_taken(claim_path) && !is_taken(restart_lock_path);
}

// The journal to run, with what stands in its way in `report`.
std::optional<Journal> prepare(const Root& root, const Config& config, const RestartOptions& options,
                               RestartReport& report) {
    if (options.mode == Mode::start) {
        Findings found = look_with_deadline(root, config, options);
        report.obstacles = std::move(found.obstacles);
        return found.job.empty() && report.obstacles.empty() ? std::nullopt : std::optional(Journal{found.job});
    }
    std::optional<Journal> journal = read_journal(root);
    if (!journal)
        return std::nullopt;
    journal->job.force |= options.request.force;
    if (options.mode == Mode::rollback)
        journal->phase = Phase::rollback;
    // Hours may have passed, and jobs may have started on the devices that are left.
    const int caller = getpid();
    if (journal->phase == Phase::teardown && root.live())
        report.obstacles = obstacles_from(
            ask_child([&] { return obstacles_to_json(look_again(journal->job, caller)); }, options.step_timeout));
    return journal;
}

void carry_out(const Journal& journal, const RestartOptions& options, RestartReport& report) {
    const Root root;
    std::optional<Lock> lock = Lock::take(root, restart_lock_path, 0);
    if (!lock)
        throw Error(cat("another process holds ", restart_lock_path, "; lslocks shows which"));
    for (const Obstacle& obstacle : report.obstacles)
        options.on_forced(obstacle);
    LiveMachine machine(options);
    report.run = run_journal(journal, machine);
    const Shortfall& shortfall = report.run.shortfall;
    report.pending = !shortfall.missing.empty();
    if (!report.pending)
        root.remove(restart_journal_path);
    report.outcome = report.pending || !shortfall.lost.empty() ? RestartOutcome::incomplete
                     : report.run.rolled_back                  ? RestartOutcome::rolled_back
                                                               : RestartOutcome::restarted;

    // A hook's `load` may have been skipped since the step that loads.
    lock.reset();
    const auto make_good = [&] {
        load(root, read_config(root), {}, false);
        return "";
    };
    run_in_child(make_good, options.step_timeout);
}

RestartReport restart_claimed(const Root& root, const Config& config, const RestartOptions& options, bool acting) {
    if (options.mode == Mode::start && root.exists(restart_journal_path)) {
        RestartReport report =
            refusal({"pending", "an earlier restart did not finish",
                     "finish it with --resume, undo it with --rollback, or forget it with --discard"});
        report.pending = true;
        return report;
    }
    // The last step of a restart that was killed may still be at work.
    if (root.live() && !wait_until(acting ? options.timeout : 0, [] { return !busy_child(step_mark_path); }))
        return refusal(
            {"hung-call",
             cat("a kernel call of an earlier restart still hangs, in pid ", busy_child(step_mark_path).value_or(0)),
             "end what uses the device (see /proc/PID/stack and the kernel log), or reboot"});

    RestartReport report;
    const std::optional<Journal> journal = prepare(root, config, options, report);
    if (!journal)
        return report;
    report.job = journal->job;
    report.plan = remaining_steps(*journal);
    report.pending = options.mode != Mode::start;
    if (!blocking(report.obstacles, report.job.force).empty())
        report.outcome = RestartOutcome::refused;
    else if (!acting)
        report.outcome = RestartOutcome::planned;
    else
        carry_out(*journal, options, report);
    return report;
}

} // namespace

Json obstacle_to_json(const Obstacle& obstacle) {
    return Json::object({{"id", obstacle.id},
                         {"message", obstacle.message},
                         {"advice", obstacle.advice},
                         {"forceable", obstacle.forceable}});
}

RestartReport restart(const Root& root, const Config& config, const RestartOptions& options) {
    if (root.live())
        require_live_host_and_root();
    const bool acting = root.live() && !options.dry_run;
    std::optional<Lock> lock;
    if (!claim(root, acting, lock))
        return refusal_while_running();
    return restart_claimed(root, config, options, acting);
}

RestartReport discard_restart(const Root& root, bool dry_run) {
    std::optional<Lock> lock;
    if (!root.exists(restart_journal_path))
        return {};
    if (!claim(root, !dry_run, lock))
        return refusal_while_running();
    if (dry_run)
        return {.outcome = RestartOutcome::planned, .pending = true};
    remove_deny_list(root);
    root.remove(restart_journal_path);
    return {.outcome = RestartOutcome::discarded};
}

} // namespace rdma_stack
