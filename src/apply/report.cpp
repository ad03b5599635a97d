#include "apply/report.h"

#include "base/log.h"
#include "config/format.h"

namespace rdma_stack {
namespace {

std::string_view advice_for(const ModuleResult& failure) {
    if (failure.outcome == LoadOutcome::not_found)
        return "; install it, or list it under [modules] skip";
    return geteuid() == 0 ? "; the kernel log may say why" : "; this needs root";
}

void add_modules(const LoadResult& loaded, Report& report) {
    if (loaded.skipped_for_restart)
        report.notes.emplace_back("a restart is under way; it will load the modules when it ends");
    for (const ModuleResult& each : loaded.modules) {
        const std::string name = printable(each.module.name);
        const std::string purpose = cat(" (for ", each.module.needed_for, ')');
        if (is_failure(each))
            report.errors.push_back(cat(each.error, purpose, advice_for(each)));
        else if (each.outcome == LoadOutcome::inserted)
            report.changes.push_back(cat("loaded ", name, purpose));
        else if (each.outcome == LoadOutcome::planned)
            report.changes.push_back(cat("would load ", name, purpose));
        else
            report.details.push_back(cat(name, ": ", outcome_name(each.outcome), purpose));
    }
}

void add_settings(const ApplyResult& result, Report& report) {
    if (result.settings.skipped_for_restart)
        report.notes.emplace_back("a restart is under way; it will see to the settings when it ends");
    for (const Difference& each : result.settings.differences) {
        // In the order of the outcomes.
        const std::pair<Strings*, std::string_view> lines[] = {
            {&report.changes, "would set "},  {&report.changes, ""},
            {&report.errors, "cannot set "},  {&report.warnings, "cannot set "},
            {&report.notes, "cannot check "}, {&report.details, "left for later: "},
            {&report.refusals, "refused "}};
        const auto& [list, verb] = lines[static_cast<int>(each.outcome)];
        list->push_back(cat(verb, difference_text(each)));
    }
    for (const User& user : result.settings.users)
        report.refusals.push_back(cat("in the way: ", user.message, " [", user.id, "]; ", user.advice));
}

void add_hooks(const std::vector<HookResult>& hooks, Report& report) {
    for (const HookResult& each : hooks)
        (each.failure.empty() ? report.changes : report.errors).push_back(hook_text(each));
}

void add_description(const Description& d, const ApplyResult& result, const ApplyRequest& request, Report& report) {
    const std::string device = printable(d.device), text = quote(d.text.value_or(""));
    if (!d.error.empty())
        report.errors.push_back(cat(device, ": ", d.error, "; the kernel log may say why"));
    if (d.replaced && d.shortened)
        report.warnings.push_back(cat(device, ": the text is longer than ", max_description_size,
                                      " bytes and was shortened to ", text,
                                      "; to choose, set hostname in [description]"));
    if (is_change(d, request))
        report.changes.push_back(cat(request.dry_run ? "would set " : "", change_text(d)));
    else if (d.reason == Reason::overridden)
        report.notes.push_back(cat(device, ": kept the override ", text, "; describe --force replaces it",
                                   result.config_errors.empty() ? "" : ", once the configuration is correct"));
    else
        report.details.push_back(cat(device, ": ", text, " (", reason_text(d.reason), ')'));
}

void add_descriptions(const ApplyResult& result, const ApplyRequest& request, Report& report) {
    const DescribeResult& described = result.described;
    if (described.state_error)
        report.warnings.push_back(*described.state_error +
                                  "; until that works, a description set by hand may be replaced");
    if (described.deferred)
        report.notes.emplace_back("another rdma-stack holds the lock, and will set the descriptions when it is done");
    for (const Description& description : described.descriptions)
        add_description(description, result, request, report);
    if (std::ranges::any_of(described.descriptions, [](const auto& d) { return d.reason == Reason::waiting_for_name; }))
        report.notes.push_back(request.lease_name
                                   ? cat("the lease's name ", quote(*request.lease_name),
                                         " is a placeholder, so nothing was written; give the host a real name")
                                   : "the host has no name yet, so nothing was written; set one, or pass --lease-name");
}

} // namespace

Report report(const ApplyResult& result, const ApplyRequest& request) {
    Report report{.errors = result.errors};
    if (result.foreign_place)
        (request.is_hook ? report.details : report.warnings)
            .push_back(
                cat("running in ", *result.foreign_place, ", so nothing was changed; run this on the host itself"));
    add_modules(result.loaded, report);
    add_settings(result, report);
    add_descriptions(result, request, report);
    add_hooks(result.hooks, report);
    return report;
}

void log_problems(const Report& report) {
    for (const std::string& warning : report.warnings)
        log_warning(warning);
    for (const std::string& error : report.errors)
        log_error(error);
    for (const std::string& refusal : report.refusals)
        log_error(refusal);
}

void log_report(const Report& report) {
    log_problems(report);
    for (const std::string& change : report.changes)
        log_info(change);
}

} // namespace rdma_stack
