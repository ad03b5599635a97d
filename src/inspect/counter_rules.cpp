#include "inspect/port_counters.h"
#include "inspect/rules.h"

namespace rdma_stack {
namespace {

// From this many on, the settling times leave too little of the window.
constexpr std::uint64_t many_creations = 3;
constexpr const char* reset_advice = "Check the cable, then reset the counters with perfquery -R or a reboot.";

// "link_downed", or for the carrier that stands in for it, "link_downed (the carrier of eth0)".
std::string subject_of(const CounterLimit& limit, const Counter& counter, const PortFacts& port) {
    if (counter_base_name(counter.name) != carrier_counter)
        return limit.counter;
    const bool names_link = counter.name != carrier_counter;
    return cat(limit.counter, " (the carrier of ",
               names_link ? counter.name.substr(carrier_counter.size() + 1) : port.netdev.value_or("-"), ')');
}

std::string bound_of(const CounterLimit& limit) {
    return cat("at most ", limit.most, limit.window ? " in " + format_span(*limit.window) : "");
}

Verdict judge_rise(const std::string& subject, const CounterLimit& limit, const Trend& trend, const PortFacts& port) {
    const std::string window = format_span(limit.window.value_or(0));
    if (trend.rise.certain > limit.most)
        return Finding{
            Severity::error,
            cat(subject, " rose by ", trend.rise.certain, " in the last ", window, "; expected at most ", limit.most),
            cat(limit.counter.starts_with("pcie_") ? slot_advice : "Check the cable and the switch port.",
                " This ends by itself after a quiet ", window, '.')};
    if (trend.rise.possible > limit.most)
        return cannot_check(
            cat(subject, " rose by up to ", trend.rise.possible, ", and ", trend.doubt, "; expected ", bound_of(limit)),
            cat("Run rdma-stack apply, which starts rdma-stack-sample.timer. This ends after ", window,
                " of samples at most."));
    if (trend.creations >= many_creations)
        return cannot_check(cat(subject, " is not counted while the adapter settles, and its device was created anew ",
                                trend.creations, " times of late"),
                            "Look in dmesg for why the driver creates the device again and again.");
    // counter-saturated reports those of the link.
    if (trend.counter.saturated && std::ranges::count(port.link_counters, trend.counter.name, &Counter::name) == 0)
        return cannot_check(cat(subject, " is stuck at its maximum; expected ", bound_of(limit)), reset_advice);
    return std::nullopt;
}

Verdict judge_counter(const std::string& subject, const CounterLimit& limit, const Trend& trend,
                      const PortFacts& port) {
    if (limit.window && trend.counter.value)
        return judge_rise(subject, limit, trend, port);
    return hold_to(
        {subject, bound_of(limit), limit.counter.starts_with("pcie_") ? slot_advice : reset_advice},
        Reading<std::uint64_t>{trend.counter.value}, [&](std::uint64_t total) { return total <= limit.most; },
        [](std::uint64_t total) { return cat(total); });
}

Findings counters_too_high(const Group& group, const DeviceFacts&, const PortFacts& port) {
    Findings findings;
    for (const CounterLimit& limit : limits_of(group)) {
        // An uplink may leave it to the ports of its entry.
        if (!port.limits.contains(limit_text(limit)))
            continue;
        const LimitFacts& facts = port.limits.at(limit_text(limit));
        if (!facts.excuse.empty())
            findings.push_back(cannot_check(cat(limit.counter, " is unknown: ", facts.excuse)));
        else if (facts.trends.empty() && limits_carrier(port, limit))
            findings.push_back(
                {Severity::error,
                 cat(limit.counter, " is unknown: ", netdev_path(port.netdev.value_or("-"), carrier_counter),
                     " is missing (", group.limits->origin, ')'),
                 unknown_advice});
        else if (facts.trends.empty())
            findings.push_back(
                {Severity::error,
                 cat(limit.counter, " is unknown: the port has no such counter (", group.limits->origin, ')'),
                 "Correct its name, or take it out of the group. See the port's counters and "
                 "hw_counters directories in /sys/class/infiniband."});
        if (const auto cause = why_unreachable(limit); cause && may_limit_carrier(limit) && port.is_managed())
            findings.push_back({.severity = Severity::warning,
                                .message = cat(group.limits->origin, ": ", *cause),
                                .advice = "Lower that limit.",
                                .id = "config-doubtful"});
        for (const Trend& trend : facts.trends)
            if (Verdict verdict = judge_counter(subject_of(limit, trend.counter, port), limit, trend, port))
                findings.push_back(std::move(*verdict));
    }
    return findings;
}

// Then counter-limit says all that there is to say.
bool exceeds_total_limit(const Facts& facts, const PortFacts& port, const Counter& counter) {
    for (const GroupFacts& group : facts.groups)
        for (const CounterLimit& limit : limits_of(group.declared))
            if (!limit.window && limit.counter == counter.name && counter.value > limit.most &&
                port.limits.contains(limit_text(limit)))
                return true;
    return false;
}

Verdict counters_saturated(const Facts& facts, const DeviceFacts&, const PortFacts& port) {
    Strings stuck;
    for (const Counter& counter : port.link_counters)
        if (counter.saturated && !exceeds_total_limit(facts, port, counter))
            stuck.push_back(cat(counter.name, " is stuck at its maximum of ", counter.value.value_or(0)));
    if (stuck.empty())
        return std::nullopt;
    return Finding{Severity::warning, join(stuck, ", ") + ", so new errors cannot show", reset_advice};
}

constexpr Rule rules[] = {
    {"counter-limit", each_member<counters_too_high>},
    {"counter-saturated", each_port<counters_saturated>},
};

} // namespace

constinit const std::span<const Rule> counter_rules = rules;

} // namespace rdma_stack
