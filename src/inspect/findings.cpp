#include "inspect/rules.h"

namespace rdma_stack {
namespace {

std::vector<Rule> all_rules() {
    std::vector<Rule> rules;
    for (const std::span<const Rule> table : {host_rules, adapter_rules, ipoib_rules})
        rules.insert(rules.end(), table.begin(), table.end());
    return rules;
}

} // namespace

void add_verdict(Findings& findings, Verdict verdict, std::optional<std::string> device, std::optional<int> port) {
    if (!verdict)
        return;
    verdict->device = std::move(device);
    verdict->port = port;
    findings.push_back(std::move(*verdict));
}

std::string load_advice(const Facts& facts) {
    return facts.openibd_loads ? "Run systemctl restart openibd, which owns the modules here, while the host is idle."
                               : "Run rdma-stack load.";
}

bool is_unwanted(const Facts& facts, std::string_view module) {
    return std::ranges::none_of(facts.modules, [&](const ModuleFacts& wanted) {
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
    std::ranges::stable_sort(found, {}, &Finding::severity);
    return found;
}

} // namespace rdma_stack
