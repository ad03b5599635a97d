#include "base/log.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/status_output.h"

namespace rdma_stack {
namespace {

int run(const Invocation& invocation) {
    const Root& root = invocation.root;
    const auto selectors = invocation.selectors();
    const Config config = read_config(root);
    const Detail detail = invocation.has("json") || invocation.has("verbose") ? Detail::tables : Detail::row;
    auto devices = read_inventory(root, config, select_ports(root, selectors), detail);
    const auto groups = detail == Detail::row ? std::vector<GroupPorts>() : read_group_ports(root, config);
    add_memberships(devices, groups);
    const bool restart_pending = is_restart_pending(root);
    const bool no_match = devices.empty() && !selectors.empty();

    if (invocation.has("json"))
        print_status_json(devices, groups, restart_pending);
    else if (invocation.has("verbose"))
        print_status_details(devices);
    else if (!devices.empty() && !invocation.has("quiet"))
        print_status_table(devices);

    if (no_match)
        log_error(no_match_message(root, selectors));
    else if (devices.empty())
        log_info(blind_copy_message(root).value_or("this host has no RDMA device; if it should, see rdma-stack check"));
    if (restart_pending)
        log_warning("a restart is pending; finish it with rdma-stack restart --resume, or undo it with --rollback");
    return report_config_errors(config, no_match ? exit_failed : exit_done);
}

} // namespace

constinit const Command status_command{"status", "[SELECTOR...]", "Show one row for each port (the default)", {}, run};

} // namespace rdma_stack
