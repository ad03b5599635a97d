#include "inspect/rules.h"

namespace rdma_stack {
namespace {

std::vector<Rule> all_rules() {
    std::vector<Rule> rules;
    for (const std::span<const Rule> table :
         {host_rules, group_rules, adapter_rules, counter_rules, path_rules, ipoib_rules, roce_rules, settings_rules})
        rules.insert(rules.end(), table.begin(), table.end());
    return rules;
}

} // namespace

void add_verdict(Findings& findings, Verdict verdict, std::optional<std::string> device, std::optional<int> port,
                 const std::optional<Membership>& member) {
    if (!verdict)
        return;
    verdict->device = std::move(device);
    verdict->port = port;
    if (member) {
        verdict->group = member->group;
        verdict->entry = member->entry;
        verdict->message = cat(membership_name(*member), ": ", verdict->message);
    }
    findings.push_back(std::move(*verdict));
}

void add_verdict(Findings& findings, Verdict verdict, const PortFacts& port, const std::optional<Membership>& member) {
    if (verdict && port.is_uplink)
        verdict->message = cat("uplink ", port.netdev.value_or(""), ": ", verdict->message);
    add_verdict(findings, std::move(verdict), port.id.device,
                port.is_uplink ? std::nullopt : std::optional(port.id.number), member);
}

Finding cannot_check(std::string message, std::string advice) {
    return {.severity = Severity::warning,
            .message = std::move(message),
            .advice = std::move(advice),
            .id = cannot_check_id,
            .not_checked = true};
}

Finding unmet(const Expectation& expected, const std::optional<std::string>& seen) {
    return {Severity::error, cat(expected.subject, " is ", seen.value_or("unknown"), "; expected ", expected.wanted),
            seen ? expected.advice : unknown_advice};
}

Finding excused(const Expectation& expected, const std::string& excuse) {
    return cannot_check(cat("it is unknown whether ", expected.subject, " is ", expected.wanted, ": ", excuse));
}

std::string load_advice(const Facts& facts) {
    return facts.openibd_loads ? "Run systemctl restart openibd, which owns the modules here, while the host is idle."
                               : "Run rdma-stack load.";
}

std::optional<Explanation> explain_absence(const Facts& facts, const std::string& name) {
    const auto module = std::ranges::find_if(facts.modules, [&](const ModuleFacts& each) { return each.name == name; });
    if (module == facts.modules.end())
        return Explanation{cat("this host is set up not to load ", name),
                           "Take it off skip, or add it to extra in [modules]."};
    if (module->state == ModuleState::loaded || module->state == ModuleState::built_in)
        return std::nullopt;
    if (module->state == ModuleState::deny_listed)
        return Explanation{name + " is deny-listed", "Remove it from modprobe.d or the kernel's command line."};
    if (module->built_for)
        return Explanation{name + " was built for another kernel", "Install or rebuild it for the running kernel."};
    if (module->state == ModuleState::not_found)
        return Explanation{"this kernel has no " + name,
                           cat("Install the package that has ", name, ", such as this kernel's extra modules.")};
    return Explanation{cat(name, module->state ? " is not loaded" : " may not be loaded"), load_advice(facts)};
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
            if (finding.id.empty())
                finding.id = rule.id;
    }
    std::ranges::stable_sort(found, {}, &Finding::severity);
    return found;
}

void drop_ignored(std::vector<Finding>& findings, const Strings& ids, const Facts& facts) {
    std::erase_if(findings, [&](const Finding& finding) {
        return contains(ids, finding.id) && !contains(facts.group_errors, finding.message);
    });
}

bool is_entry_sound(const Facts& facts, const std::vector<Finding>& findings, const GroupFacts& group,
                    std::size_t entry) {
    const auto is_this_entry = [&](const Membership& member) {
        return member.group == group.declared.name && member.entry == entry;
    };
    for (const DeviceFacts& device : facts.devices)
        for (const PortFacts& port : device.ports)
            if (!is_active(port.state) && std::ranges::any_of(port.groups, is_this_entry))
                return false;
    if (const Condition* named = group.declared.ports->value[entry].find(Condition::Kind::group))
        for (const GroupFacts& inner : facts.groups)
            for (std::size_t index = 0; inner.declared.name == named->text && index < inner.entries.size(); ++index)
                if (!is_entry_sound(facts, findings, inner, index))
                    return false;
    // A wrong count is about no one entry, so it leaves each in doubt.
    return !group.entries[entry].is_missing() && std::ranges::none_of(findings, [&](const Finding& finding) {
        return finding.severity == Severity::error && finding.group == group.declared.name &&
               finding.entry.value_or(entry) == entry;
    });
}

} // namespace rdma_stack
