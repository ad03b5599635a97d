#include "inspect/rules.h"

namespace rdma_stack {
namespace {

using Outcome = Difference::Outcome;

std::string subject_of(const Difference& d) {
    if (d.key == "soft")
        return cat("the ", d.wanted, " device on ", d.place);
    return cat(d.key, d.place.empty() || parse_number<int>(d.place) ? "" : " on " + d.place);
}

std::string advice_on_drift(const Difference& d) {
    if (d.outcome == Outcome::refused)
        return cat("The last apply refused this (", d.cause,
                   "). Run rdma-stack apply when that has ended, or add --force.");
    const bool disturbs = d.key == "name" || d.key == "pfc" || d.key == "trust";
    return disturbs ? "Run rdma-stack apply while no job uses the device." : "Run rdma-stack apply.";
}

Verdict drift(const Difference& d) {
    if (d.outcome != Outcome::planned && d.outcome != Outcome::refused)
        return std::nullopt;
    return Finding{Severity::error,
                   d.key == "soft"
                       ? subject_of(d) + " is missing"
                       : cat(subject_of(d), " is ", d.found.empty() ? "not set" : d.found, ", not ", d.wanted),
                   advice_on_drift(d)};
}

Verdict unreadable(const Difference& d) {
    if (d.outcome != Outcome::unknown)
        return std::nullopt;
    return excused({subject_of(d), d.wanted}, d.cause);
}

Verdict unsupported(const Difference& d) {
    if (!is_wrong(d))
        return std::nullopt;
    return Finding{
        Severity::warning,
        cat(subject_of(d), d.key == "soft" ? " cannot be made: " : cat(" cannot be set to ", d.wanted, ": "), d.cause),
        "Remove the cause and run rdma-stack apply, or take the key out of the configuration."};
}

template <Verdict (*judge)(const Difference&)>
void each_difference(const Facts& facts, Findings& findings) {
    for (const Difference& difference : facts.settings)
        add_verdict(findings, judge(difference), difference.device, parse_number<int>(difference.place));
}

void hooks_failed(const Facts& facts, Findings& findings) {
    for (const HookResult& each : facts.hook_failures)
        add_verdict(findings,
                    Finding{Severity::warning, cat("the hook ", each.hook, ' ', each.failure),
                            "Its output is in journalctl -t rdma-stack. Fix it, and run rdma-stack apply."},
                    known(each.device));
}

Verdict name_too_long(const Facts&, const std::string& warning) {
    return Finding{Severity::warning, warning, "Declare a shorter name, and run rdma-stack apply on a drained node."};
}

constexpr Rule rules[] = {
    {"name-too-long", each<&Facts::long_names, name_too_long>},
    {"setting-drift", each_difference<drift>},
    {"setting-unsupported", each_difference<unsupported>},
    {cannot_check_id, each_difference<unreadable>},
    {"hook-failed", hooks_failed},
};

} // namespace

constinit const std::span<const Rule> settings_rules = rules;

} // namespace rdma_stack
