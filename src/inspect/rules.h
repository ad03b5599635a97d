#pragma once

#include "inspect/findings.h"

namespace rdma_stack {

using Findings = std::vector<Finding>;
using Verdict = std::optional<Finding>;

// An id is a promise. rdma-stack-check(8) lists them all.
struct Rule {
    std::string_view id;
    void (*apply)(const Facts&, Findings&);
};

extern const std::span<const Rule> host_rules;
extern const std::span<const Rule> group_rules;
extern const std::span<const Rule> adapter_rules;
extern const std::span<const Rule> counter_rules;
extern const std::span<const Rule> path_rules;
extern const std::span<const Rule> ipoib_rules;
extern const std::span<const Rule> roce_rules;
extern const std::span<const Rule> settings_rules;

void add_verdict(Findings& findings, Verdict verdict, std::optional<std::string> device = {},
                 std::optional<int> port = {}, const std::optional<Membership>& member = {});

void add_verdict(Findings& findings, Verdict verdict, const PortFacts& port, const std::optional<Membership>& member);

inline void add_verdict(Findings& findings, Verdict verdict, const PortFacts& port) {
    add_verdict(findings, std::move(verdict), port, port.groups.empty() ? std::nullopt : std::optional(port.groups[0]));
}

// Any rule may give this finding, for something declared that cannot be judged for now.
inline constexpr std::string_view cannot_check_id = "cannot-check";
Finding cannot_check(std::string message, std::string advice = "Run rdma-stack check as root, on the host itself.");

// "the rate", "400 Gb/s", and what to do about another value.
struct Expectation {
    std::string subject;
    std::string wanted;
    std::string advice;
};

Finding unmet(const Expectation& expected, const std::optional<std::string>& seen);
Finding excused(const Expectation& expected, const std::string& excuse);

// Nothing if the value was read and holds, cannot-check if it has an excuse, and else an error.
template <class Value>
Verdict hold_to(const Expectation& expected, const Reading<Value>& reading, const auto& holds, const auto& to_text) {
    if (!reading.value)
        return reading.excuse.empty() ? unmet(expected, std::nullopt) : excused(expected, reading.excuse);
    return holds(*reading.value) ? Verdict() : unmet(expected, to_text(*reading.value));
}

inline Findings listed(const Verdict& verdict) {
    return verdict ? Findings{*verdict} : Findings();
}

// These make a rule of a function that judges one thing.

template <Verdict (*judge)(const Facts&)>
void once(const Facts& facts, Findings& findings) {
    add_verdict(findings, judge(facts));
}

// For each item of a list in Facts.
template <auto list, auto judge>
void each(const Facts& facts, Findings& findings) {
    for (const auto& item : facts.*list)
        add_verdict(findings, judge(facts, item));
}

template <Verdict (*judge)(const Facts&, const DeviceFacts&)>
void each_device(const Facts& facts, Findings& findings) {
    for (const DeviceFacts& device : facts.devices)
        if (device.covered)
            add_verdict(findings, judge(facts, device), device.status.name);
}

template <Verdict (*judge)(const Facts&, const DeviceFacts&, const PortFacts&)>
void each_port(const Facts& facts, Findings& findings) {
    for (const DeviceFacts& device : facts.devices)
        for (const PortFacts& port : device.ports)
            if (port.covered)
                add_verdict(findings, judge(facts, device, port), port);
}

template <Verdict (*judge)(const PortFacts&, const IpoibLink&)>
void each_ipoib_link(const Facts& facts, Findings& findings) {
    for (const DeviceFacts& device : facts.devices)
        for (const PortFacts& port : device.ports)
            for (const IpoibLink& link : port.ipoib)
                add_verdict(findings, judge(port, link), port);
}

// With `of_device`, it judges only the first of a device's ports in each entry.
template <auto judge, bool of_device = false>
void each_member(const Facts& facts, Findings& findings) {
    for (const GroupFacts& group : facts.groups) {
        for (const DeviceFacts& device : facts.devices) {
            std::vector<std::size_t> judged;
            for (const PortFacts& port : device.ports) {
                for (const Membership& member : port.groups) {
                    if (!port.covered || member.group != group.declared.name ||
                        (of_device && contains(judged, member.entry)))
                        continue;
                    judged.push_back(member.entry);
                    for (Finding& finding : judge(group.declared, device, port)) {
                        if (of_device)
                            add_verdict(findings, std::move(finding), port.id.device, std::nullopt, member);
                        else
                            add_verdict(findings, std::move(finding), port, member);
                    }
                }
            }
        }
    }
}

inline constexpr const char* cable_advice = "Reseat or replace the cable, and check the switch port's width and speed.";
inline constexpr const char* unknown_advice = "If this host cannot show it, take it out of the group.";
inline constexpr const char* slot_advice = "Reseat the adapter, and check the slot and its settings in the BIOS.";

// The parts of expected-pcie and pcie-degraded that are about the links above the adapter's own.
Verdict upper_link_too_poor(const Group& group, const DeviceFacts& device);
Verdict upper_link_degraded(const Facts& facts, const DeviceFacts& device);

// How to get missing modules loaded on this host, as a sentence.
std::string load_advice(const Facts& facts);
// Why a module is not loaded, and what would load it. Nothing if it is loaded.
std::optional<Explanation> explain_absence(const Facts& facts, const std::string& module);
// Whether the site keeps a module out: by a deny list, or by leaving it off the modules to load.
bool is_unwanted(const Facts& facts, std::string_view module);

} // namespace rdma_stack
