#include "audit/dump.h"
#include "audit/hosts.h"
#include "audit/live.h"
#include "base/error.h"
#include "base/log.h"
#include "cli/audit_output.h"
#include "cli/command.h"

namespace rdma_stack {
namespace {

using namespace audit;

constexpr Milliseconds default_timeout = 120'000;
constexpr std::size_t unreadable_lines_shown = 10;

constexpr Option options[] = {
    {"hosts", "FILE", "Also list the hosts in FILE, one a line, that are absent"},
    {"format", "text|json|csv", "JSON and CSV give every adapter"},
    {"via", "SELECTOR", "Ask the live fabric through this local port"},
    {"timeout", "SECONDS", "Give each fabric program this long (default 120)"},
};

auto choose_printer(const Invocation& invocation) {
    const std::string format = invocation.format("csv");
    if (format == "text")
        return &print_audit_text;
    return format == "json" ? &print_audit_json : &print_audit_csv;
}

void check_usage(const Invocation& invocation) {
    if (invocation.operands.empty())
        return;
    for (const char* option : {"via", "timeout"})
        if (invocation.has(option))
            throw InputError(cat("--", option, " is for the live fabric; leave out either it or FILE"));
    if (invocation.operands[0] == "-" && invocation.value("hosts") == "-")
        throw InputError("the dump and --hosts cannot both come from standard input");
}

void report_unreadable(const Fabric& fabric) {
    const std::size_t shown = std::min(fabric.unreadable.size(), unreadable_lines_shown);
    for (const UnreadableLine& line : std::span(fabric.unreadable).first(shown))
        log_warning(fabric.source, ": line ", line.number,
                    " looks like a record but cannot be read: ", printable(line.excerpt));
    if (fabric.unreadable_count > shown)
        log_warning(fabric.source, ": ", fabric.unreadable_count - shown, " more lines cannot be read");
}

Fabric read_fabric(const Invocation& invocation) {
    if (!invocation.operands.empty())
        return read_dump(read_input(invocation.operands[0]));
    std::vector<Selector> via;
    if (const auto selector = invocation.value("via"))
        via.push_back(parse_selector(*selector));
    return ask_fabric(invocation.root, via, invocation.seconds("timeout", default_timeout));
}

int run(const Invocation& invocation) {
    check_usage(invocation);
    const auto print_result = choose_printer(invocation);
    const Config config = read_config(invocation.root);
    Expectations expected{.placeholders = config.placeholders.value};
    if (const auto path = invocation.value("hosts"))
        expected.hosts = read_hosts(read_input(*path));
    const Fabric fabric = read_fabric(invocation);
    report_unreadable(fabric);

    const Verdict verdict = judge(fabric, expected);
    if (verdict.adapters.empty())
        throw InputError(cat(fabric.source,
                             fabric.nodes.empty() ? " has no fabric record" : " has nodes but no host adapter",
                             "; expected the output of ibnetdiscover, ibnetdiscover -p, ibhosts, ibnodes, iblinkinfo, "
                             "iblinkinfo --line or saquery"));
    if (!verdict.clean || !invocation.has("quiet") || print_result != &print_audit_text)
        print_result(fabric, verdict);
    return report_config_errors(config, verdict.clean ? exit_done : exit_failed);
}

} // namespace

constinit const Command audit_command{"audit", "[FILE]", "Find badly named adapters on the whole fabric", options, run};

} // namespace rdma_stack
