#include "base/error.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/metrics.h"
#include "cli/output.h"
#include "inspect/findings.h"

namespace rdma_stack {
namespace {

constexpr Option options[] = {
    {"strict", "", "Fail on warnings too"},
    {"format", "text|json|prometheus", "Print the findings in this form"},
    {"ignore", "ID,...", "Leave out the findings with these ids"},
};

Strings ignored_ids(const Invocation& invocation) {
    const auto known = finding_ids();
    Strings ids;
    for (const auto& [option, value] : invocation.options)
        if (option == "ignore")
            for (const std::string_view id : words(value, ", "))
                if (!contains(known, ids.emplace_back(lower(id))))
                    throw InputError(cat("there is no finding ", quote(id), suggestion(ids.back(), known),
                                         "\nFindings: ", join(known, " ")));
    return ids;
}

void print_as_json(const std::vector<Finding>& findings) {
    Json list = Json::array();
    for (const Finding& finding : findings)
        list.push(Json::object({{"id", finding.id},
                                {"severity", severity_name(finding.severity)},
                                {"device", finding.device},
                                {"port", finding.port},
                                {"group", finding.group},
                                {"entry", finding.entry},
                                {"message", finding.message},
                                {"advice", finding.advice}}));
    print_json(json_result().set("findings", list));
}

void print_finding(const Finding& finding) {
    constexpr Colour colours[] = {Colour::red, Colour::yellow, Colour::none};
    std::string place;
    if (finding.device)
        place = cat(*finding.device, finding.port ? cat(':', *finding.port) : "", ": ");
    print_line(coloured(colours[static_cast<int>(finding.severity)], severity_name(finding.severity)), ": ",
               printable(place + finding.message), " [", finding.id, ']');
}

// A healthy host prints one fixed line, whatever its hardware, so that a fleet's output folds.
void print_report(const std::vector<Finding>& findings, bool verbose, bool blind) {
    for (const Finding& finding : findings) {
        if (finding.severity == Severity::info && !verbose)
            continue;
        print_finding(finding);
        print_line("  ", printable(finding.advice));
    }
    if (!blind && (findings.empty() || findings.front().severity == Severity::info))
        print_line("No problems found.");
}

int run(const Invocation& invocation) {
    const std::string format = invocation.format("prometheus");
    const Strings ignored = ignored_ids(invocation);
    const Facts facts = read_facts(invocation.root, invocation.selectors());
    const std::vector<Finding> findings = find_problems(facts, ignored);

    if (facts.blind)
        log_info(*facts.blind);
    const Severity mildest_failure = invocation.has("strict") ? Severity::warning : Severity::error;
    const auto fails = [&](const Finding& finding) { return finding.severity <= mildest_failure; };
    if (format == "json") {
        print_as_json(findings);
    } else if (format == "prometheus") {
        print(format_metrics(facts, findings));
    } else if (invocation.has("quiet")) {
        for (const Finding& finding : findings)
            if (fails(finding))
                print_finding(finding);
    } else {
        print_report(findings, invocation.has("verbose"), facts.blind.has_value());
    }
    return std::ranges::any_of(findings, fails) ? exit_failed : exit_done;
}

} // namespace

constinit const Command check_command{"check", "[SELECTOR...]", "Find what is wrong on this host", options, run};

} // namespace rdma_stack
