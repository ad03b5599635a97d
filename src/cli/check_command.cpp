#include "base/error.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/metrics.h"
#include "cli/output.h"
#include "inspect/findings.h"

namespace rdma_stack {
namespace {

// While the kernel moves a device into a pod or back, it is in neither place and has no device files.
constexpr Milliseconds time_to_move_a_device = 5000;
constexpr Milliseconds pause_between_looks = 250;

constexpr Option options[] = {
    {"strict", "", "Fail on warnings too"},
    {"fail-on", "ID,...", "Also fail on these findings, whatever their severity"},
    {"format", "text|json|prometheus", "Print the findings in this form"},
    {"ignore", "ID,...", "Leave out these findings"},
};

Strings ids_given_to(const Invocation& invocation, std::string_view wanted) {
    const auto known = finding_ids();
    Strings ids;
    for (const auto& [option, value] : invocation.options)
        if (option == wanted)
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

// Which findings give exit code 1.
struct Failures {
    Severity mildest;
    Strings ids;

    bool operator()(const Finding& finding) const { return finding.severity <= mildest || contains(ids, finding.id); }
};

// Returns whether it found a problem to print.
bool print_report(const std::vector<Finding>& findings, const Failures& fails, bool verbose) {
    bool any_problem = false;
    for (const Finding& finding : findings) {
        const bool is_problem = finding.severity != Severity::info || fails(finding);
        any_problem = any_problem || is_problem;
        if (is_problem || verbose) {
            print_finding(finding);
            print_line("  ", printable(finding.advice));
        }
    }
    return any_problem;
}

struct Examination {
    Facts facts;
    std::vector<Finding> findings;
    bool all_checked = true;
};

Examination examine(const Root& root, std::span<const Selector> selectors, const Strings& ignored) {
    const auto is_fault_of_a_group = [](const Finding& finding) {
        return finding.severity == Severity::error && finding.group;
    };
    const bool devices_may_move = root.live() && read_namespace_mode(root) == "exclusive";
    const Milliseconds deadline = monotonic_now() + time_to_move_a_device;
    for (;;) {
        const bool is_last_look = !devices_may_move || monotonic_now() >= deadline;
        Examination seen{read_facts(root, selectors)};
        seen.findings = find_problems(seen.facts);
        seen.all_checked = std::ranges::none_of(seen.findings, &Finding::not_checked);
        drop_ignored(seen.findings, ignored, seen.facts);
        if (is_last_look || std::ranges::none_of(seen.findings, is_fault_of_a_group))
            return seen;
        sleep_for(pause_between_looks);
    }
}

int run(const Invocation& invocation) {
    const std::string format = invocation.format("prometheus");
    const Strings ignored = ids_given_to(invocation, "ignore");
    const Failures fails{invocation.has("strict") ? Severity::warning : Severity::error,
                         ids_given_to(invocation, "fail-on")};
    if (const auto both = std::ranges::find_first_of(ignored, fails.ids); both != ignored.end())
        throw InputError(cat("--ignore and --fail-on both name ", *both));

    const auto [facts, findings, all_checked] = examine(invocation.root, invocation.selectors(), ignored);

    if (facts.blind)
        log_info(*facts.blind);
    if (format == "json") {
        print_as_json(findings);
    } else if (format == "prometheus") {
        print(format_metrics(facts, findings));
    } else if (invocation.has("quiet")) {
        for (const Finding& finding : findings)
            if (fails(finding))
                print_finding(finding);
    } else if (!print_report(findings, fails, invocation.has("verbose")) && !facts.blind) {
        // The lines are fixed, whatever the hardware, so that a fleet's output folds.
        print_line(all_checked ? "No problems found." : "Nothing failed, but not all that is declared was checked.");
    }
    return std::ranges::any_of(findings, fails) ? exit_failed : exit_done;
}

} // namespace

constinit const Command check_command{"check", "[SELECTOR...]",
                                      "Say what is wrong on this host, and what to do about it", options, run};

} // namespace rdma_stack
