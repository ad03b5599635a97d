// apply, and its two halves: load and describe.
#include "base/error.h"
#include "base/lock.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/output.h"
#include "describe/report.h"
#include "host/rdma/devices.h"
#include "host/system/hostname.h"
#include "load/load.h"

namespace rdma_stack {
namespace {

struct Steps {
    bool load = false;
    bool describe = false;
};

struct Outcome {
    std::optional<LoadResult> loaded;
    std::optional<DescribeResult> described;
    Strings changes;
    bool matched = false;
    bool failed = false;
};

// Returns whether the lease's name, if any, was acceptable.
bool take_lease_name(const Invocation& invocation, DescribeRequest& request) {
    const std::string name = invocation.value("lease-name").value_or("");
    if (is_valid_hostname(name)) {
        request.lease_name = name;
    } else if (!name.empty()) {
        log_error("refused the lease's host name ", quote(name.substr(0, 80)), name.size() > 80 ? "..." : "",
                  ": expected at most 253 letters, digits, dots and inner hyphens, and no IP address; correct it on "
                  "the DHCP server");
        return false;
    }
    return true;
}

void add_load_json(const LoadResult& loaded, Json& json) {
    Json names = Json::array();
    Json outcomes = Json::array();
    for (const ModuleResult& each : loaded.modules) {
        names.push(each.module.name);
        outcomes.push(Json::object({{"name", each.module.name},
                                    {"needed_for", each.module.needed_for},
                                    {"outcome", outcome_name(each.outcome)},
                                    {"error", text_or_null(each.error)}}));
    }
    json.set("modules", names).set("outcomes", outcomes).set("skipped_for_restart", loaded.skipped_for_restart);
}

void add_describe_json(const DescribeResult& described, Json& json) {
    Json devices = Json::array();
    for (const Description& d : described.descriptions)
        devices.push(Json::object({{"name", d.device},
                                   {"description", d.text},
                                   {"reason", reason_name(d.reason)},
                                   {"changed", d.replaced.has_value()},
                                   {"previous", d.replaced},
                                   {"wanted", d.wanted},
                                   {"error", text_or_null(d.error)}}));
    json.set("devices", devices).set("deferred", described.deferred);
}

// In a dry run, whether the real run would change anything. Under --root that loads no module.
bool has_changed(const Outcome& outcome, const Root& root) {
    const auto loads = [&](const ModuleResult& each) {
        return each.outcome == LoadOutcome::inserted || (each.outcome == LoadOutcome::planned && root.live());
    };
    const auto writes = [](const Description& description) { return description.replaced.has_value(); };
    return (outcome.loaded && std::any_of(outcome.loaded->modules.begin(), outcome.loaded->modules.end(), loads)) ||
           (outcome.described &&
            std::any_of(outcome.described->descriptions.begin(), outcome.described->descriptions.end(), writes));
}

// Says why a device was left as it is, where a person would wonder.
void explain(const DescribeResult& described, const std::string& lease_name) {
    if (described.deferred)
        log_info("another rdma-stack holds the lock, and will set the descriptions when it is done");
    bool waiting = false;
    for (const Description& d : described.descriptions) {
        waiting = waiting || d.reason == Reason::waiting_for_name;
        if (d.reason == Reason::overridden)
            log_info(d.device, ": kept the override ", quote(d.text.value_or("")), "; describe --force replaces it",
                     described.config_errors.empty() ? "" : ", once the configuration is correct");
        else if (!d.replaced)
            log_debug(d.device, ": ", quote(d.text.value_or("")), " (", reason_text(d.reason), ')');
    }
    if (waiting && is_valid_hostname(lease_name))
        log_info("the lease's name ", quote(lease_name),
                 " is a placeholder, so nothing was written; give the host a real name");
    else if (waiting)
        log_info("the host has no name yet, so nothing was written; set one, or pass --lease-name");
}

void show(const Invocation& invocation, const Outcome& outcome) {
    if (invocation.has("hook")) {
        for (const std::string& change : outcome.changes)
            log_info(change);
    } else if (invocation.has("json")) {
        Json json = json_result();
        json.set("changed", has_changed(outcome, invocation.root)).set("dry_run", invocation.has("dry-run"));
        if (outcome.loaded)
            add_load_json(*outcome.loaded, json);
        if (outcome.described)
            add_describe_json(*outcome.described, json);
        print_json(json);
    } else if (!invocation.has("quiet")) {
        for (const std::string& change : outcome.changes)
            print_line(change);
        if (outcome.described)
            explain(*outcome.described, invocation.value("lease-name").value_or(""));
    }
}

void run_load(const Root& root, const Config& config, const DescribeRequest& request, Outcome& outcome) {
    const LoadResult& loaded = outcome.loaded.emplace(load(root, config, request.selectors, request.dry_run));
    outcome.changes = report(loaded);
    outcome.matched = loaded.matched;
    outcome.failed = std::any_of(loaded.modules.begin(), loaded.modules.end(), is_failure);
}

void run_describe(const Root& root, const DescribeRequest& request, Outcome& outcome) {
    const DescribeResult& described = outcome.described.emplace(describe(root, request));
    for (const std::string& change : report(described))
        outcome.changes.push_back(request.dry_run ? "would set " + change : change);
    for (const Description& description : described.descriptions)
        outcome.failed = outcome.failed || !description.error.empty();
}

int run_steps(const Invocation& invocation, Steps steps) {
    const Root& root = invocation.root;
    const bool is_hook = invocation.has("hook");
    DescribeRequest request{.selectors = invocation.selectors(),
                            .force = invocation.has("force"),
                            .dry_run = invocation.has("dry-run"),
                            .caller = is_hook ? Caller::hook : Caller::person};
    const bool lease_accepted = take_lease_name(invocation, request);
    const Config config = read_config(root);

    Outcome outcome;
    if (steps.load)
        run_load(root, config, request, outcome);
    if (steps.describe)
        run_describe(root, request, outcome);
    show(invocation, outcome);
    if (!request.selectors.empty() && !is_hook && !outcome.matched &&
        select_devices(root, list_devices(root), request.selectors).empty()) {
        log_error(no_match_message(root, request.selectors));
        outcome.failed = true;
    }
    return report_config_errors(config, !lease_accepted ? exit_bad_input : (outcome.failed ? exit_failed : exit_done));
}

// A hook runs wherever its caller does, and must never fail it.
int run_hook(const Invocation& invocation, Steps steps) {
    log_to_system(invocation.value("hook").value_or(""));
    try {
        if (invocation.root.live() && !can_change_run_directory())
            log_debug("cannot write ", run_directory, " from here; leaving the work to the watcher");
        else if (const auto place = invocation.root.live() ? foreign_environment() : std::nullopt)
            log_debug("running in ", *place, "; nothing to do");
        else
            run_steps(invocation, steps);
    } catch (const std::exception& error) {
        log_error(error.what());
    }
    return exit_done;
}

int run(const Invocation& invocation, Steps steps) {
    if (invocation.has("hook"))
        return run_hook(invocation, steps);
    if (const auto place =
            invocation.root.live() && !invocation.has("dry-run") ? foreign_environment() : std::nullopt) {
        log_warning("running in ", *place, ", so nothing was changed; run this on the host itself");
        show(invocation, {.loaded = steps.load ? std::optional(LoadResult{}) : std::nullopt,
                          .described = steps.describe ? std::optional(DescribeResult{}) : std::nullopt});
        return exit_done;
    }
    return run_steps(invocation, steps);
}

constexpr Option lease_name_option{"lease-name", "NAME", "The host name from a DHCP lease, for a host that has none"};

constexpr Option apply_options[] = {
    lease_name_option,
    {"hook", "NAME", "Act as NAME's hook: log to the journal, print nothing, and exit 0"},
    dry_run_option,
};
constexpr Option describe_options[] = {
    {"force", "", "Also replace overrides, and write equal text again"},
    lease_name_option,
    dry_run_option,
};
constexpr Option load_options[] = {dry_run_option};

} // namespace

constinit const Command apply_command{
    "apply", "[SELECTOR...]", "Load the modules, then set the descriptions", apply_options,
    [](const Invocation& invocation) { return run(invocation, {.load = true, .describe = true}); }};

constinit const Command describe_command{
    "describe", "[SELECTOR...]", "Set the adapters' node descriptions", describe_options,
    [](const Invocation& invocation) { return run(invocation, {.describe = true}); }};

constinit const Command load_command{"load", "[SELECTOR...]", "Load the modules that the hardware calls for",
                                     load_options,
                                     [](const Invocation& invocation) { return run(invocation, {.load = true}); }};

} // namespace rdma_stack
