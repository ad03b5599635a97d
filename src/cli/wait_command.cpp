#include "base/log.h"
#include "cli/command.h"
#include "cli/output.h"
#include "inspect/waiting.h"

#include <systemd/sd-daemon.h>

namespace rdma_stack {
namespace {

constexpr Milliseconds default_timeout = 60'000;
constexpr std::size_t most_obstacles_shown = 16;

constexpr Option options[] = {
    {"timeout", "SECONDS", "Give up after this long (default 60); 0 looks once, infinity never ends"},
    {"all", "", "Wait for every port that matches, not just one"},
    {"address", "", "Also wait for an IP address on the port's interface"},
};

std::string list_of(const Strings& obstacles) {
    const std::size_t shown = std::min(obstacles.size(), most_obstacles_shown);
    return cat(join(std::span(obstacles).first(shown), "\n"),
               shown < obstacles.size() ? cat("\nand ", obstacles.size() - shown, " more") : "");
}

// Says what the wait is held by, each time that changes.
class Progress {
public:
    explicit Progress(bool is_long_wait) : level_(is_long_wait || stderr_is_journal() ? Level::info : Level::debug) {}

    void report(const Readiness& seen) {
        for (const std::string& typo : seen.typos)
            if (typos_.insert(typo).second)
                log_warning(typo);
        log_message(level_, "waiting: " + list_of(seen.obstacles));
        const std::size_t more = seen.obstacles.size() - 1;
        set_status(cat("Waiting: ", split(seen.obstacles[0], '\n')[0], more > 0 ? cat(" (and ", more, " more)") : ""));
        was_held_ = true;
    }

    void report_ready() const {
        if (was_held_)
            log_message(level_, "the ports are ready");
        set_status("The ports are ready");
    }

private:
    // For systemctl status.
    static void set_status(const std::string& text) { sd_notify(0, cat("STATUS=", printable(text)).c_str()); }

    Level level_;
    std::set<std::string> typos_;
    bool was_held_ = false;
};

int run(const Invocation& invocation) {
    WaitRequest request{.all = invocation.has("all"), .address = invocation.has("address")};
    for (const std::string& operand : invocation.operands)
        request.selectors.push_back(parse_selector(operand));
    std::optional<Milliseconds> timeout;
    if (invocation.value("timeout") != "infinity")
        timeout = invocation.seconds("timeout", default_timeout);

    Progress progress(!timeout);
    const Readiness seen =
        wait_for_ports(invocation.root, request, timeout, [&](const Readiness& now) { progress.report(now); });
    Json ports = Json::array();
    for (const PortId& port : seen.ready_ports) {
        log_debug(port_name(port), " is ready");
        ports.push(Json::object({{"device", port.device}, {"port", port.number}}));
    }
    const bool ready = seen.obstacles.empty();
    if (invocation.has("json"))
        print_json(json_result().set("ready", ready).set("ports", ports).set("obstacles", seen.obstacles));
    if (ready) {
        progress.report_ready();
        return exit_done;
    }
    if (seen.is_mistaken) {
        for (const std::string& mistake : seen.obstacles)
            log_error(mistake);
        return exit_bad_input;
    }
    log_error("timed out after ", invocation.value("timeout").value_or(cat(default_timeout / 1000)), " s\n",
              list_of(seen.obstacles));
    return exit_failed;
}

} // namespace

constinit const Command wait_command{"wait", "[SELECTOR...]", "Wait until ports are active", options, run};

} // namespace rdma_stack
