#include "audit/dump.h"
#include "audit/hosts.h"
#include "audit/live.h"
#include "base/error.h"
#include "base/log.h"
#include "cli/audit_output.h"
#include "cli/command.h"
#include "config/groups.h"

namespace rdma_stack {
namespace {

using namespace audit;

constexpr Milliseconds default_timeout = 120'000;
constexpr std::size_t lines_shown = 10;

constexpr Option options[] = {
    {"cabling", "", "Also find missing rails, swapped cables and slow links"},
    {"expect", "GLOB", "Also list descriptions that do not fit GLOB; repeat it to allow several"},
    {"hosts", "FILE|LIST", "Also say which of these hosts are absent, as in 'gpu[001-128]'"},
    {"format", "text|json|csv", "Print in this form; JSON and CSV list every adapter"},
    {"via", "SELECTOR", "Ask the live fabric through this local port"},
    {"timeout", "SECONDS", "Wait this long for each query of the fabric (default 120)"},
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

void warn_of(const ReportedLines& lines, const std::string& source, std::string_view one, std::string_view more) {
    const std::size_t shown = std::min(lines.first.size(), lines_shown);
    for (const ReportedLine& line : std::span(lines.first).first(shown))
        log_warning(source, ": line ", line.number, ' ', one, ": ", printable(line.excerpt));
    if (lines.count > shown)
        log_warning(source, ": ", lines.count - shown, " more lines ", more);
}

Expectations read_expectations(const Invocation& invocation, const Config& config) {
    Expectations expected{.placeholders = config.placeholders.value, .cabling = invocation.has("cabling")};
    for (const auto& [option, value] : invocation.options)
        if (option == "expect")
            expected.globs.push_back(value);
    if (contains(expected.globs, ""))
        throw InputError("--expect needs a glob for the whole description, such as '* mlx5_*'");
    if (const auto hosts = invocation.value("hosts"))
        expected.hosts = read_hosts(host_list_input(*hosts));
    return expected;
}

// A heading may be any word in any language, and so may a host's name.
void warn_of_heading(const Strings& hosts, const Strings& absent) {
    const auto has_digit = [](const std::string& name) { return std::ranges::any_of(name, is_digit); };
    if (hosts.size() > 1 && !absent.empty() && absent[0] == hosts[0] && !has_digit(hosts[0]) && has_digit(hosts[1]))
        log_warning("--hosts starts with ", quote(hosts[0]), "; if that is a heading, change it to \"host\"");
}

Fabric read_fabric(const Invocation& invocation) {
    if (!invocation.operands.empty())
        return read_dump(read_input(invocation.operands[0]));
    std::vector<Selector> via;
    if (const auto selector = invocation.value("via"))
        via.push_back(parse_selector(*selector));
    bind_groups(invocation.root, via);
    return ask_fabric(invocation.root, via, invocation.seconds("timeout", default_timeout));
}

int run(const Invocation& invocation) {
    check_usage(invocation);
    const auto print_result = choose_printer(invocation);
    const Config config = read_config(invocation.root);
    const Expectations expected = read_expectations(invocation, config);
    const Fabric fabric = read_fabric(invocation);
    warn_of(fabric.unreadable, fabric.source, "looks like a record but cannot be read", "cannot be read");
    warn_of(fabric.failed_queries, fabric.source, "says that a query failed, so nodes may be missing",
            "say that a query failed");

    const Verdict verdict = judge(fabric, expected);
    if (verdict.adapters.empty())
        throw InputError(cat(fabric.source,
                             fabric.nodes.empty() ? " has no fabric record" : " has nodes but no host adapter",
                             "; expected the output of ibnetdiscover, ibnetdiscover -p, ibhosts, ibnodes, iblinkinfo, "
                             "iblinkinfo --line or saquery"));
    warn_of_heading(expected.hosts, verdict.absent_hosts);
    if (verdict.cabling)
        for (const std::string& note : verdict.cabling->notes)
            log_warning(note);
    if (!verdict.clean || !invocation.has("quiet") || print_result != &print_audit_text)
        print_result(fabric, verdict);
    return report_config_errors(config, verdict.clean ? exit_done : exit_failed);
}

} // namespace

constinit const Command audit_command{"audit", "[FILE]", "Find bad names and bad cabling on the whole fabric", options,
                                      run};

} // namespace rdma_stack
