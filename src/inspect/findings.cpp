#include "inspect/rules.h"

namespace rdma_stack {
namespace {

std::vector<Rule> all_rules() {
    std::vector<Rule> rules;
    for (const std::span<const Rule> table : {host_rules(), adapter_rules(), ipoib_rules()})
        for (const Rule& rule : table)
            rules.push_back(rule);
    return rules;
}

std::string gauge_header(std::string_view name, std::string_view help) {
    return cat("# HELP ", name, ' ', help, "\n# TYPE ", name, " gauge\n");
}

} // namespace

void add_verdict(Findings& findings, Verdict verdict, const std::string& device, std::optional<int> port) {
    if (!verdict)
        return;
    verdict->device = device;
    verdict->port = port;
    findings.push_back(std::move(*verdict));
}

std::string load_advice(const Facts& facts) {
    return facts.openibd_loads ? "Run systemctl restart openibd, which owns the modules here, while the host is idle."
                               : "Run rdma-stack load.";
}

bool is_unwanted(const Facts& facts, std::string_view module) {
    return std::none_of(facts.modules.begin(), facts.modules.end(), [&](const ModuleFacts& wanted) {
        return wanted.name == module && wanted.state != ModuleState::deny_listed;
    });
}

std::string_view severity_name(Severity severity) {
    constexpr std::string_view names[] = {"error", "warning", "info"};
    return names[static_cast<int>(severity)];
}

std::vector<std::string_view> finding_ids() {
    std::vector<std::string_view> ids;
    for (const Rule& rule : all_rules())
        ids.push_back(rule.id);
    return ids;
}

std::vector<Finding> find_problems(const Facts& facts) {
    Findings found;
    for (const Rule& rule : all_rules()) {
        const std::size_t before = found.size();
        rule.apply(facts, found);
        for (Finding& finding : std::span(found).subspan(before))
            finding.id = rule.id;
    }
    Findings ordered;
    for (const Severity severity : severities)
        for (const Finding& finding : found)
            if (finding.severity == severity)
                ordered.push_back(finding);
    return ordered;
}

std::string format_metrics(const std::vector<Finding>& findings) {
    std::string text = gauge_header("rdma_stack_findings", "Findings of rdma-stack check, by severity.");
    for (const Severity severity : severities)
        text += cat("rdma_stack_findings{severity=\"", severity_name(severity), "\"} ",
                    std::count_if(findings.begin(), findings.end(),
                                  [&](const Finding& finding) { return finding.severity == severity; }),
                    '\n');
    // A series may appear only once. Messages stay out, since each new text would be a new series.
    std::map<std::string, int> counts;
    for (const Finding& finding : findings)
        ++counts[cat("id=\"", finding.id, "\",severity=\"", severity_name(finding.severity),
                     "\",device=", quote(printable(finding.device.value_or(""))), ",port=\"",
                     finding.port ? cat(*finding.port) : "", '"')];
    if (!counts.empty())
        text += gauge_header("rdma_stack_finding", "Findings of rdma-stack check, by id and port.");
    for (const auto& [labels, count] : counts)
        text += cat("rdma_stack_finding{", labels, "} ", count, '\n');
    return text;
}

} // namespace rdma_stack
