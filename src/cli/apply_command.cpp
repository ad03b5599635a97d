// apply, and two of its stages alone: load and describe.
#include "apply/background.h"
#include "apply/report.h"
#include "base/log.h"
#include "base/retry.h"
#include "cli/command.h"
#include "cli/output.h"
#include "history/timer.h"
#include "host/system/hostname.h"

#include <cstdlib>

namespace rdma_stack {
namespace {

// Returns whether the lease's name, if any, was acceptable.
bool take_lease_name(const Invocation& invocation, ApplyRequest& request) {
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

UdevEvent event_in_environment() {
    const auto variable = [](const char* name) {
        return std::string(std::getenv(name) != nullptr ? std::getenv(name) : "");
    };
    UdevEvent event{variable("ACTION"), variable("SUBSYSTEM"), variable("DEVPATH"), variable("DEVPATH_OLD"),
                    variable("IFINDEX")};
    if (variable("SYNTH_UUID").empty())
        event.number = parse_number<std::uint64_t>(variable("SEQNUM"));
    return event;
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

void print_as_json(const ApplyResult& result, const ApplyRequest& request) {
    Json json = json_result().set("changed", result.changed).set("dry_run", request.dry_run);
    if (request.duties.stages.load)
        add_load_json(result.loaded, json);
    if (request.duties.stages.settings) {
        Json hooks = Json::array();
        for (const HookResult& each : result.hooks)
            hooks.push(
                Json::object({{"device", each.device}, {"name", each.hook}, {"error", text_or_null(each.failure)}}));
        json.set("settings", differences_to_json(result.settings.differences)).set("hooks", hooks);
        json.set("obstacles", users_to_json(result.settings.users));
    }
    if (request.duties.stages.describe)
        add_describe_json(result.described, json);
    print_json(json);
}

void show(const Invocation& invocation, const Report& told) {
    const bool is_hook = invocation.has("hook"), as_text = !is_hook && !invocation.has("json");
    log_problems(told);
    for (const std::string& change : told.changes) {
        if (is_hook)
            log_info(change);
        else if (invocation.root.live() && !invocation.has("dry-run"))
            record_in_system_log(change);
        if (as_text && !invocation.has("quiet"))
            print_line(change);
    }
    for (const std::string& note : told.notes)
        log_message(as_text ? Level::info : Level::debug, note);
    for (const std::string& detail : told.details)
        log_debug(detail);
}

int run_pass(const Invocation& invocation, Stages stages) {
    const auto hook = invocation.value("hook");
    ApplyRequest request{.duties = {caller::person, stages},
                         .is_hook = hook.has_value(),
                         .event = hook == "udev" ? event_in_environment() : UdevEvent(),
                         .selectors = invocation.selectors(),
                         .force = invocation.has("force"),
                         .dry_run = invocation.has("dry-run")};
    if (hook)
        request.duties = duties_of_hook(*hook, request.event);
    const bool lease_accepted = take_lease_name(invocation, request);
    const HostView view = read_host_view(invocation.root);
    const ApplyResult result = apply(invocation.root, view, request);
    Report told = report(result, request);
    if (!result.matched && !hook)
        told.errors.push_back(no_match_message(invocation.root, request.selectors));
    if (invocation.command == &apply_command && !request.dry_run && (!hook || hook == "package"))
        attempt(told.errors, [&] { update_sample_timer(invocation.root, view.config, TimerStart::always); });
    told.errors.insert(told.errors.end(), result.config_errors.begin(), result.config_errors.end());
    show(invocation, told);
    if (invocation.has("json") && !hook)
        print_as_json(result, request);
    if (!lease_accepted || !result.config_errors.empty())
        return exit_bad_input;
    if (!told.errors.empty())
        return exit_failed;
    return told.refusals.empty() ? exit_done : exit_refused;
}

int run(const Invocation& invocation, Stages stages) {
    if (!invocation.has("hook"))
        return run_pass(invocation, stages);
    // A hook must never fail its caller.
    log_to_system(invocation.value("hook").value_or(""));
    try {
        if (invocation.value("hook") == "background" && !invocation.has("dry-run"))
            run_background_passes(invocation.root);
        else
            run_pass(invocation, stages);
    } catch (const std::exception& error) {
        log_error(error.what());
    }
    return exit_done;
}

int list_modules(const Invocation& invocation) {
    const Config config = read_config(invocation.root);
    Json modules = Json::array();
    for (const WantedModule& module : plan_modules(config, any_hardware(invocation.root))) {
        modules.push(Json::object({{"name", module.name}, {"required", module.required}}));
        if (!invocation.has("json"))
            print_line(printable(module.name), module.required ? " required" : " optional");
    }
    if (invocation.has("json"))
        print_json(json_result().set("candidates", modules));
    return report_config_errors(config, exit_done);
}

constexpr Option lease_name_option{"lease-name", "NAME", "The host name from a DHCP lease, for a host that has none"};

constexpr Option apply_options[] = {
    {"force", "", "Also rename or change a device that a job is using"},
    lease_name_option,
    {"hook", "NAME", "For udev and DHCP hooks: log to the journal, and always exit 0"},
    dry_run_option,
};
constexpr Option describe_options[] = {
    {"force", "", "Write every description, also one that was set by hand"},
    lease_name_option,
    dry_run_option,
};
constexpr Option load_options[] = {
    {"list", "", "Only list the modules that any hardware could need"},
    dry_run_option,
};

} // namespace

constinit const Command apply_command{"apply", "[SELECTOR...]", "Make this host as the configuration declares it",
                                      apply_options, [](const Invocation& invocation) { return run(invocation, {}); }};

constinit const Command describe_command{
    "describe", "[SELECTOR...]", "Set the adapters' node descriptions", describe_options,
    [](const Invocation& invocation) { return run(invocation, {.load = false, .settings = false}); }};

constinit const Command load_command{"load", "[SELECTOR...]", "Load the modules that the hardware needs", load_options,
                                     [](const Invocation& invocation) {
                                         return invocation.has("list")
                                                    ? list_modules(invocation)
                                                    : run(invocation, {.settings = false, .describe = false});
                                     }};

} // namespace rdma_stack
