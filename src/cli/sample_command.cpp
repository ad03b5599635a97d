#include "base/error.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/output.h"
#include "history/timer.h"
#include "inspect/sample.h"

namespace rdma_stack {
namespace {

int run(const Invocation& invocation) {
    const Root& root = invocation.root;
    // The unit sends what we print to the journal.
    const bool is_unit = stderr_is_journal() && !invocation.has("quiet") && !invocation.has("json");
    if (is_unit)
        log_to_system("");
    const Config config = read_config(root);
    // First, so that a sample that fails is followed by another.
    int exit_code = exit_done;
    try {
        update_sample_timer(root, config, TimerStart::once_a_boot);
    } catch (const Error& error) {
        log_error(error.what());
        exit_code = exit_failed;
    }

    const SampleResult result = take_sample(root, config);
    if (result.warning)
        log_warning(*result.warning);
    for (const std::string& change : result.changes) {
        if (root.live() && !is_unit)
            record_in_system_log(change);
        if (!invocation.has("quiet") && !invocation.has("json"))
            print_line(change);
    }
    if (invocation.has("json"))
        print_json(json_result().set("changes", result.changes));
    // A mistake in the configuration would be logged every minute. check reports it.
    return is_unit ? exit_code : report_config_errors(config, exit_code);
}

} // namespace

constinit const Command sample_command{
    "sample", "", "Record the ports' states and error counters, and log changes", {}, run};

} // namespace rdma_stack
