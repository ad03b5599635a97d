#include "base/log.h"
#include "cli/command.h"
#include "cli/output.h"
#include "inspect/readiness.h"

namespace rdma_stack {
namespace {

constexpr Milliseconds default_timeout = 60'000;
constexpr std::size_t most_obstacles_shown = 16;

constexpr Option options[] = {
    {"timeout", "SECONDS", "Give up after this long (default 60; 0 looks once)"},
    {"all", "", "Wait for every port that matches, not just one"},
    {"address", "", "Also wait for an IP address on the port's interface"},
};

void report_timeout(const Invocation& invocation, const Strings& obstacles) {
    const std::size_t shown = std::min(obstacles.size(), most_obstacles_shown);
    log_error("timed out after ", invocation.value("timeout").value_or(cat(default_timeout / 1000)), " s\n",
              join(std::span(obstacles).first(shown), "\n"),
              shown < obstacles.size() ? cat("\nand ", obstacles.size() - shown, " more") : "");
}

void warn_of_typos(const Root& root, const Config& config, std::span<const Selector> selectors) {
    for (const Selector& selector : selectors)
        if (const auto hint = selector_hint(root, selector))
            log_warning("nothing matches ", quote(selector.text), "; ", *hint);
    for (const auto& [group, entries] : read_group_ports(root, config))
        for (const GroupEntry& entry : entries)
            if (entry.hint && asks_for_group(selectors, group->name))
                log_warning("nothing matches ", quote(entry.text), " of group ", group->name, "; ", *entry.hint);
}

int run(const Invocation& invocation) {
    const WaitRequest request{invocation.selectors(), invocation.has("all"), invocation.has("address")};
    const Milliseconds timeout = invocation.seconds("timeout", default_timeout);
    const Config config = read_config(invocation.root);
    if (timeout > 0)
        warn_of_typos(invocation.root, config, request.selectors);
    // With a mistake in a group, nobody knows what the host should have.
    const Strings mistakes = request.needs_groups() ? errors_that_hide_groups(config) : config.group_errors;
    const bool mistaken = !mistakes.empty();
    if (!mistaken && request.needs_groups())
        for (const std::string& error : config.unread_errors)
            log_warning(error, "; a group that is declared there is not waited for");
    const Readiness seen =
        mistaken ? Readiness{.obstacles = mistakes} : wait_for_ports(invocation.root, config, request, timeout);
    Json ports = Json::array();
    for (const PortId& port : seen.ready_ports) {
        log_debug(port_name(port), " is ready");
        ports.push(Json::object({{"device", port.device}, {"port", port.number}}));
    }
    const bool ready = seen.obstacles.empty();
    if (invocation.has("json"))
        print_json(json_result().set("ready", ready).set("ports", ports).set("obstacles", seen.obstacles));
    if (mistaken)
        return report_config_errors(config, exit_failed);
    if (!ready)
        report_timeout(invocation, seen.obstacles);
    return ready ? exit_done : exit_failed;
}

} // namespace

constinit const Command wait_command{"wait", "[SELECTOR...]", "Return when ports are active", options, run};

} // namespace rdma_stack
