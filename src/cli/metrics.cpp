#include "cli/metrics.h"

namespace rdma_stack {
namespace {

std::string gauge_header(std::string_view name, std::string_view help) {
    return cat("# HELP ", name, ' ', help, "\n# TYPE ", name, " gauge\n");
}

} // namespace

std::string format_metrics(const std::vector<Finding>& findings) {
    std::string text = gauge_header("rdma_stack_findings", "Findings of rdma-stack check, by severity.");
    for (const Severity severity : severities)
        text += cat("rdma_stack_findings{severity=\"", severity_name(severity), "\"} ",
                    std::ranges::count(findings, severity, &Finding::severity), '\n');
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
