#include "base/error.h"
#include "base/log.h"
#include "cli/dispatch.h"
#include "cli/output.h"
#include "restart/restart.h"

namespace rdma_stack {
namespace {

using Mode = RestartOptions::Mode;
using Outcome = RestartOutcome;
using Status = ChildResult::Status;

// In the order of their enums.
constexpr std::string_view outcome_names[] = {"nothing-to-do", "refused",    "planned",  "restarted",
                                              "rolled-back",   "incomplete", "discarded"};
constexpr std::string_view status_names[] = {"done", "failed", "failed", "timed-out", "interrupted"};

Scope parse_scope(const std::string& text) {
    const auto found = std::ranges::find(scope_names, lower(trim(text)));
    if (found == std::end(scope_names))
        throw InputError(cat("--scope takes driver, stack or hardware, not ", quote(text),
                             suggestion(text, {std::begin(scope_names), std::end(scope_names)})));
    return static_cast<Scope>(found - std::begin(scope_names));
}

Force parse_force(const Invocation& invocation) {
    Force force;
    for (const auto& [name, value] : invocation.options) {
        if (name != "force")
            continue;
        force.all |= value.empty();
        for (const std::string_view part : value.empty() ? std::vector<std::string_view>() : split(value, ',')) {
            const std::string& id = force.ids.emplace_back(lower(trim(part)));
            if (!contains(forceable_ids, id))
                throw InputError(cat(contains(unforceable_ids, id) ? "nothing goes past " + id
                                                                   : "there is no obstacle " + quote(part),
                                     "; --force takes ", join(forceable_ids, ", ")));
        }
    }
    return force;
}

RestartOptions parse_options(const Invocation& invocation) {
    RestartOptions parsed{
        .mode = invocation.has("resume")     ? Mode::resume
                : invocation.has("rollback") ? Mode::rollback
                : invocation.has("discard")  ? Mode::discard
                                             : Mode::start,
        .request = {parse_scope(invocation.value("scope").value_or("driver")), invocation.selectors(),
                    invocation.has("stop-services"), parse_force(invocation)},
        .dry_run = invocation.has("dry-run"),
        .if_needed = invocation.has("if-needed"),
        .scope_was_given = invocation.has("scope"),
        .timeouts = {invocation.seconds("timeout", 120'000), invocation.seconds("step-timeout", 300'000)}};
    const int ways = int{invocation.has("resume")} + int{invocation.has("rollback")} + int{invocation.has("discard")};
    if (ways > 1)
        throw InputError("give only one of --resume, --rollback and --discard");
    if (ways == 1 && (!invocation.operands.empty() || invocation.has("scope") || invocation.has("stop-services")))
        throw InputError("a pending restart keeps its own selectors, --scope and --stop-services; leave them out");
    if (parsed.if_needed && ways == 1)
        throw InputError("--if-needed is for a new restart, not for a pending one");
    if (parsed.if_needed && !invocation.operands.empty())
        throw InputError("--if-needed takes no selector, since a restart of single devices reloads no module");
    if (parsed.request.scope == Scope::stack && !invocation.operands.empty())
        throw InputError("--scope=stack restarts every device, so it takes no selector");
    if (parsed.timeouts.step < 1000)
        throw InputError("--step-timeout must be at least 1 second");
    return parsed;
}

// Everything is copied to the system log, since the terminal may be lost on the way.
class PrintedProgress : public Progress {
public:
    PrintedProgress(bool on_stdout, bool every_step) : on_stdout_(on_stdout), every_step_(every_step) {}

    void forced(const Obstacle& obstacle) override {
        complain(Level::warning, cat("going on although ", obstacle.message, " [", obstacle.id, ']'));
    }
    void begins(const Step& step) override {
        const std::string line = "  " + printable(step_text(step));
        copy_to_system_log(line);
        if (const std::string_view stage = stage_text(step.action); every_step_)
            say(line);
        else if (!stage.empty() && std::exchange(stage_, stage) != stage)
            say(cat("  ", stage));
    }
    void rolls_back() override {
        stage_ = "";
        copy_to_system_log("Rolling back:");
        say("Rolling back:");
    }
    void ended(const StepResult& result) override {
        if (result.status != Status::done)
            complain(Level::error, cat(step_text(result.step), ": ", result.error));
        log_debug("took ", result.duration, " ms");
    }

private:
    void say(const std::string& line) const {
        if (on_stdout_)
            print_line(line);
        flush_output();
    }
    static void complain(Level level, const std::string& line) {
        copy_to_system_log(printable(line));
        log_message(level, printable(line));
    }

    bool on_stdout_;
    bool every_step_;
    std::string_view stage_;
};

Json step_to_json(const Step& step) {
    return Json::object({{"action", action_name(step.action)},
                         {"target", text_or_null(base_name(step.target))},
                         {"text", step_text(step)}});
}

void print_as_json(const RestartReport& report, const RestartOptions& options) {
    const bool has_scope = !options.if_needed || !report.reasons.empty();
    Json plan = Json::array(), steps = Json::array();
    Json devices = Json::array(), links = Json::array(), modules = Json::array();
    for (const Step& step : report.plan)
        plan.push(step_to_json(step));
    for (const StepResult& result : report.run.steps)
        steps.push(step_to_json(result.step)
                       .set("rollback", result.in_rollback)
                       .set("outcome", status_names[static_cast<int>(result.status)])
                       .set("error", text_or_null(result.error))
                       .set("milliseconds", result.duration));
    for (const Adapter& adapter : report.job.adapters)
        devices.push(adapter.name);
    for (const Link& link : report.job.links)
        links.push(link.name);
    for (const SavedModule& module : report.job.modules)
        modules.push(module.name);
    print_json(json_result()
                   .set("changed", !report.run.steps.empty() || report.outcome == Outcome::discarded)
                   .set("outcome", outcome_names[static_cast<int>(report.outcome)])
                   .set("scope", text_or_null(has_scope ? scope_name(report.job.scope) : ""))
                   .set("reasons", report.reasons)
                   .set("unchecked", report.unchecked)
                   .set("devices", devices)
                   .set("links", links)
                   .set("modules", modules)
                   .set("obstacles", obstacles_to_json(report.obstacles))
                   .set("plan", plan)
                   .set("steps", steps)
                   .set("cause", text_or_null(report.run.cause))
                   .set("missing", report.missing())
                   .set("changes", report.run.shortfall.changes)
                   .set("parameter_changes", report.run.shortfall.parameter_changes)
                   .set("pending", report.pending));
}

void print_obstacles(const RestartReport& report) {
    for (const Obstacle& obstacle : report.obstacles) {
        const bool forced = obstacle.gives_way_to(report.job.force);
        print_line(forced ? coloured(Colour::yellow, "Forced:") : coloured(Colour::red, "In the way:"), ' ',
                   printable(obstacle.message), " [", obstacle.id, ']');
        if (!forced)
            print_line("  To do: ", printable(obstacle.advice));
    }
}

void print_plan(const RestartReport& report) {
    if (!report.plan.empty())
        print_line("Plan:");
    for (const Step& step : report.plan)
        print_line("  ", printable(step_text(step)));
}

// One line for the end. It is an error unless the exit code is 0.
std::string summary(const RestartReport& report, const RestartOptions& options) {
    const std::string cause = report.run.cause.empty() ? "" : cat(" (", printable(report.run.cause), ")");
    const std::size_t changes = report.run.shortfall.changes.size();
    const std::string end = changes == 0 ? ", and all is back."
                                         : cat(". Nothing is missing, but ", changes,
                                               changes == 1 ? " thing has" : " things have", " changed.");
    switch (report.outcome) {
    case Outcome::nothing_to_do:
        if (options.if_needed && report.reasons.empty())
            return report.unchecked.empty() ? "No restart is needed."
                                            : "No restart is needed for what could be compared.";
        return options.mode != Mode::start ? "No restart is pending."
                                           : "No RDMA driver is loaded, so there is nothing to restart.";
    case Outcome::refused: {
        const auto left = blocking(report.obstacles, report.job.force);
        Strings ids = report.job.force.ids;
        for (const Obstacle& obstacle : left)
            if (!contains(ids, obstacle.id))
                ids.push_back(obstacle.id);
        return cat("refused, and nothing was changed: ", left.size(), left.size() == 1 ? " obstacle" : " obstacles",
                   blocking(left, {.all = true}).empty() ? cat("; --force=", join(ids, ","), " would go past") : "",
                   report.pending && !report.plan.empty() ? "; --rollback would put back what is down" : "");
    }
    case Outcome::planned:
        return "Nothing was changed.";
    case Outcome::restarted:
        return "Restarted" + end;
    case Outcome::rolled_back:
        return cat("Rolled back", cause, end);
    case Outcome::incomplete:
        return cat(report.run.rolled_back ? "rolled back" + cause : "restarted", ", but not all is back",
                   report.pending ? "; fix the cause and run rdma-stack-restart --resume, or give up with --discard"
                                  : "");
    case Outcome::discarded:
        break;
    }
    return "The pending restart is forgotten. Nothing was put back.";
}

int run(const Invocation& invocation) {
    const RestartOptions restart_options = parse_options(invocation);
    const bool json = invocation.has("json"), chatty = !json && !invocation.has("quiet");
    PrintedProgress progress(chatty, invocation.has("verbose"));
    const Config config = read_config(invocation.root);
    // A typo must not keep anyone from finishing a restart, but it may be in the list of services to stop.
    if (!config.errors.empty() && restart_options.mode == Mode::start)
        return report_config_errors(config, exit_done);

    const RestartReport report = restart(invocation.root, config, restart_options, progress);
    const bool acted = !report.run.steps.empty();
    if (json)
        print_as_json(report, restart_options);
    if (chatty && !report.reasons.empty())
        print_line("Restart needed: ", printable(join(report.reasons, "; ")));
    if (!report.unchecked.empty())
        log_warning("cannot tell whether the files of these modules were replaced: ", join(report.unchecked, " "));
    if (!json && !acted)
        print_obstacles(report);
    if (chatty && (restart_options.dry_run || !invocation.root.live()))
        print_plan(report);
    const auto tell = [&](const std::string& line, bool is_wrong) {
        if (acted)
            copy_to_system_log(line);
        if (chatty || (is_wrong && !json))
            print_line(line);
    };
    for (const std::string& change : report.run.shortfall.parameter_changes)
        tell("Parameter changed: " + printable(change), false);
    for (const std::string& change : report.run.shortfall.changes)
        tell("Changed: " + printable(change), true);
    for (const std::string& missing : report.missing())
        tell("Missing: " + printable(missing), true);

    const int exit_code = report.outcome == Outcome::refused ? exit_refused : report.failed() ? exit_failed : exit_done;
    const std::string last_line = summary(report, restart_options);
    if (exit_code == exit_done) {
        tell(last_line, false);
    } else {
        if (acted)
            copy_to_system_log(last_line);
        flush_output();
        log_error(last_line);
    }
    return exit_code;
}

} // namespace

} // namespace rdma_stack

int main(int argc, char** argv) {
    using namespace rdma_stack;
    return report_errors([&] {
        const Invocation invocation = parse_arguments(restart_command, {argv + std::min(argc, 1), argv + argc});
        const int exit_code = dispatch(invocation, run);
        // What a restart did counts for more than who heard of it.
        flush_result();
        return exit_code;
    });
}
