#include "config/firmware.h"
#include "inspect/rules.h"

namespace rdma_stack {
namespace {

void groups_not_applied(const Facts& facts, Findings& findings) {
    for (const MissedGroup& missed : facts.missed_groups)
        findings.push_back({.severity = Severity::error,
                            .message = missed.message,
                            .advice = "Correct the machine line, or add one for this product name. If this is another "
                                      "kind of node, declare its ports in a group with its own machine line.",
                            .group = missed.name,
                            .not_checked = true});
}

template <Findings (*judge)(const Group&, const GroupEntry&)>
void each_entry(const Facts& facts, Findings& findings) {
    for (const GroupFacts& group : facts.groups)
        for (std::size_t index = 0; group.covered && index < group.entries.size(); ++index)
            for (Finding& finding : judge(group.declared, group.entries[index]))
                add_verdict(findings, std::move(finding), std::nullopt, std::nullopt,
                            Membership{group.declared.name, index, group.entries[index].text});
}

Findings entry_missing(const Group& group, const GroupEntry& entry) {
    if (!entry.is_missing())
        return {};
    return {{Severity::error, "no port was found; " + entry.absence.cause,
             entry.is_mistyped ? cat("Correct the entry at ", group.ports->origin, '.') : entry.absence.advice}};
}

void counts_wrong(const Facts& facts, Findings& findings) {
    for (const GroupFacts& group : facts.groups) {
        const auto& count = group.declared.count;
        const std::size_t found = names_in(group.entries).size();
        const std::size_t missing = std::ranges::count_if(group.entries, &GroupEntry::is_missing);
        if (!group.covered || !count || found == count->value || found + missing == count->value)
            continue;
        findings.push_back(
            {.severity = Severity::error,
             .message = cat("group ", group.declared.name, " has ", found, " ports; expected ", count->value),
             .advice = cat(found < count->value ? "Look for the adapter in lspci and dmesg" : "Narrow the entries",
                           ", or correct the count at ", count->origin, '.'),
             .group = group.declared.name});
    }
}

Finding elsewhere(const std::string& subject) {
    return {.message = subject + " is in another network namespace, so it was not checked",
            .advice =
                "Nothing needs doing if a pod or a container has it. Run rdma-stack check there to see its state.",
            .not_checked = true};
}

Findings entry_elsewhere(const Group&, const GroupEntry& entry) {
    Findings findings;
    std::ranges::transform(entry.elsewhere, std::back_inserter(findings), elsewhere);
    return findings;
}

void ports_elsewhere(const Facts& facts, Findings& findings) {
    each_entry<entry_elsewhere>(facts, findings);
    for (const UnusedSection& section : facts.unused_sections)
        if (section.is_elsewhere)
            findings.push_back(elsewhere(cat(section.origin, ": [", section.header, ']')));
}

// port-down and port-init have the other states.
Findings state_unknown(const Group&, const DeviceFacts&, const PortFacts& port) {
    if (port.state != PortState::unknown)
        return {};
    return {{Severity::error, "the state is unknown; expected active", explain_inactive(port).advice}};
}

Findings rate_too_low(const Group& group, const DeviceFacts&, const PortFacts& port) {
    if (!group.rate || !port.has_link())
        return {};
    const auto is_enough = [&](const Rate& rate) { return rate.gbps >= group.rate->value; };
    const auto to_text = [&](const Rate& rate) {
        return cat(format_gbps(rate.gbps), " Gb/s",
                   port.is_managed() && rate.lanes ? cat(" (", *rate.lanes, "X)") : "");
    };
    return listed(hold_to({"the rate", format_gbps(group.rate->value) + " Gb/s", cable_advice},
                          Reading<Rate>{port.rate}, is_enough, to_text));
}

Findings other_firmware(const Group& group, const DeviceFacts& device, const PortFacts&) {
    if (!group.firmware)
        return {};
    const Strings& wanted = group.firmware->value;
    const auto fits = [&](const std::string& firmware) { return firmware_fits(wanted, firmware); };
    return listed(
        hold_to({"the firmware", join(wanted, " or "), "Install that firmware, and reset the adapter or reboot."},
                Reading<std::string>{device.status.firmware}, fits, std::identity()));
}

Findings pcie_too_poor(const Group& group, const DeviceFacts& device, const PortFacts&) {
    if (!group.pcie)
        return {};
    const PcieLink& wanted = group.pcie->value;
    const auto is_enough = [&](const PcieStatus& pcie) {
        return pcie.now.lanes >= wanted.lanes && pcie.now.speed >= wanted.speed;
    };
    const Verdict own =
        hold_to({"the PCIe link", format_pcie(wanted), slot_advice}, Reading<PcieStatus>{device.status.pcie}, is_enough,
                [](const PcieStatus& pcie) { return format_pcie(pcie.now); });
    return listed(own ? own : upper_link_too_poor(group, device));
}

void members_missing(const Facts& facts, Findings& findings) {
    each_entry<entry_missing>(facts, findings);
    counts_wrong(facts, findings);
    each_member<state_unknown>(facts, findings);
}

constexpr Rule rules[] = {
    {"group-not-applied", groups_not_applied},
    {"expected-port", members_missing},
    {"port-elsewhere", ports_elsewhere},
    {"expected-rate", each_member<rate_too_low>},
    {"expected-firmware", each_member<other_firmware, true>},
    {"expected-pcie", each_member<pcie_too_poor, true>},
};

} // namespace

constinit const std::span<const Rule> group_rules = rules;

} // namespace rdma_stack
