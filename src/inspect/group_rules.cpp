#include "inspect/rules.h"

namespace rdma_stack {
namespace {

// What cannot be read does not meet a declared value.
Finding departure(std::string_view subject, const std::optional<std::string>& seen, std::string_view wanted,
                  std::string_view advice) {
    return {Severity::error, cat(subject, " is ", seen.value_or("unknown"), "; expected ", wanted),
            cat(seen ? advice : "If this host cannot show it, take it out of the group.")};
}

void expected_ports(const Facts& facts, Findings& findings) {
    constexpr const char* advice =
        "Look for the adapter in lspci and dmesg. If it is meant to be gone, correct the group.";
    for (const GroupFacts& group : facts.groups) {
        if (!group.covered)
            continue;
        std::size_t missing = 0;
        for (std::size_t index = 0; index < group.entries.size(); ++index) {
            if (!group.entries[index].ports.empty())
                continue;
            ++missing;
            const auto& hint = group.entries[index].hint;
            add_verdict(findings,
                        Finding{Severity::error, "no port was found; " + hint.value_or("expected at least one"),
                                hint ? "Correct the entry." : advice},
                        {}, {}, Membership{group.declared.name, index, group.entries[index].text});
        }
        const std::size_t found = count_ports(group.entries);
        if (const auto& count = group.declared.count; count && found != count->value && found + missing != count->value)
            findings.push_back(
                {.severity = Severity::error,
                 .message = cat("group ", group.declared.name, " has ", found, " ports; expected ", count->value),
                 .advice = advice,
                 .group = group.declared.name});
    }
}

// port-down and port-init have the other states.
Findings state_unknown(const Group&, const DeviceFacts&, const PortFacts& port) {
    if (port.state != PortState::unknown)
        return {};
    return {{Severity::error, "the state is unknown; expected active", explain_inactive(port).advice}};
}

Findings rate_too_low(const Group& group, const DeviceFacts&, const PortFacts& port) {
    if (!group.rate || !port.has_link() || (port.rate && port.rate->gbps >= group.rate->value))
        return {};
    std::optional<std::string> seen;
    if (port.rate)
        seen = cat(format_gbps(port.rate->gbps), " Gb/s",
                   port.is_managed() && port.rate->lanes ? cat(" (", *port.rate->lanes, "X)") : "");
    return {departure("the rate", seen, format_gbps(group.rate->value) + " Gb/s", cable_advice)};
}

Findings other_firmware(const Group& group, const DeviceFacts& device, const PortFacts&) {
    const auto& firmware = device.status.firmware;
    const auto fits = [&](const std::string& glob) { return firmware && glob_matches(glob, *firmware); };
    if (!group.firmware || std::ranges::any_of(group.firmware->value, fits))
        return {};
    return {departure("the firmware", firmware, join(group.firmware->value, " or "),
                      "Install that firmware, and reset the adapter or reboot.")};
}

Findings pcie_too_poor(const Group& group, const DeviceFacts& device, const PortFacts&) {
    if (!group.pcie)
        return {};
    const PcieLink& wanted = group.pcie->value;
    const auto& pcie = device.status.pcie;
    if (pcie && pcie->now.lanes >= wanted.lanes && pcie->now.speed >= wanted.speed) {
        const Verdict further_up = upper_link_too_poor(group, device);
        return further_up ? Findings{*further_up} : Findings();
    }
    return {departure("the PCIe link", pcie ? std::optional(format_pcie(pcie->now)) : std::nullopt, format_pcie(wanted),
                      slot_advice)};
}

void members_missing(const Facts& facts, Findings& findings) {
    expected_ports(facts, findings);
    each_member<state_unknown>(facts, findings);
}

constexpr Rule rules[] = {
    {"expected-port", members_missing},
    {"expected-rate", each_member<rate_too_low>},
    {"expected-firmware", each_member<other_firmware, true>},
    {"expected-pcie", each_member<pcie_too_poor, true>},
};

} // namespace

constinit const std::span<const Rule> group_rules = rules;

} // namespace rdma_stack
