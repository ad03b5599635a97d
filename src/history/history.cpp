#include "history/history.h"

#include <set>

namespace rdma_stack {
namespace {

// As a rise's start, it is before every window, and so puts the rise in doubt for all of them.
constexpr Seconds unknown_time = -2 * longest_window;
// Up to this many rises of a counter are kept exactly.
constexpr std::size_t most_exact_rises = 64;
// Beyond that, neighbours are merged while their span is at most this part of their age.
constexpr Seconds age_per_span = 30;
constexpr std::ptrdiff_t most_lines_an_hour = 5;

void add_to(std::uint64_t& sum, std::uint64_t amount) {
    sum += std::min(amount, UINT64_MAX - sum);
}

// Keeps the size bounded: about 300 rises are left of a week in which the counter rose every minute.
void thin_out(std::vector<Rise>& rises, Seconds now) {
    std::erase_if(rises, [&](const Rise& rise) { return rise.to <= now - longest_window; });
    if (rises.size() <= most_exact_rises)
        return;
    std::size_t last = 0;
    for (const Rise& next : std::span(rises).subspan(1)) {
        if (next.from != unknown_time && (next.to - rises[last].from) * age_per_span <= now - next.to) {
            rises[last].to = next.to;
            add_to(rises[last].amount, next.amount);
        } else {
            rises[++last] = next;
        }
    }
    rises.resize(last + 1);
}

// A rise in the settling time is dropped. One that only may have been in it is kept, but in doubt.
void add_rise(Series& series, Rise rise, Seconds disturbed, bool in_doubt) {
    const Seconds settled = disturbed + settling_time;
    if (rise.from < settled && rise.from >= disturbed - settling_time && rise.to <= settled + longest_step)
        return;
    if (in_doubt || rise.from < settled)
        rise.from = unknown_time;
    if (rise.amount != 0)
        series.rises.push_back(rise);
}

void add_counters(PortHistory& port, const Counters& counters, Seconds unseen_since, Seconds now,
                  FirstTotal first_total) {
    for (const Counter& counter : counters) {
        if (!counter.value)
            continue;
        const std::uint64_t value = *counter.value;
        const auto [entry, is_new] = port.counters.try_emplace(counter.name);
        Series& series = entry->second;
        if (!is_new) {
            // A lower value means a reset.
            const std::uint64_t amount = value >= series.value ? value - series.value : value;
            add_rise(series, {series.last_read, now, amount}, port.disturbed, false);
            add_to(series.untold, amount);
        } else {
            series.first_read = now;
            if (first_total == FirstTotal::in_doubt)
                add_rise(series, {unseen_since, now, value}, port.disturbed, true);
        }
        series.value = value;
        series.last_read = now;
    }
}

// Each creation begins a settling time, so a driver that keeps crashing would hide every error.
void count_creation(PortHistory& port, const PortSample& sample, Seconds now) {
    if (sample.disturbed != 0 && now - sample.disturbed <= settling_time + longest_step)
        return;
    Series& creations = port.counters[std::string(creations_counter)];
    creations.rises.push_back({now, now, 1});
    creations.last_read = now;
}

// Empty if nothing has changed.
std::string change_of(const PortHistory& before, const PortSample& sample) {
    if (before.condition.empty())
        return "appeared, and is " + sample.condition;
    if (before.device_id != sample.device_id)
        return "was created anew, and is " + sample.condition;
    return before.condition == sample.condition ? "" : cat("was ", before.condition, ", and is now ", sample.condition);
}

void forget_the_past(History& history, Seconds now) {
    for (auto& [key, port] : history.ports) {
        for (auto& [name, series] : port.counters)
            thin_out(series.rises, now);
        std::erase_if(port.counters, [&](const auto& entry) { return entry.second.last_read <= now - longest_window; });
    }
    // A port that is gone may come back, and its rises then count again.
    std::erase_if(history.ports, [](const auto& entry) {
        const PortHistory& port = entry.second;
        return port.condition.empty() &&
               std::ranges::all_of(port.counters, [](const auto& each) { return each.second.rises.empty(); });
    });
}

bool is_told(std::string_view name) {
    const CounterKind* kind = find_counter_kind(name);
    return kind != nullptr ? kind->of_link : counter_base_name(name) == carrier_counter;
}

bool keeps_rising(const Series& series, Seconds now) {
    return std::ranges::count_if(series.rises, [&](const Rise& rise) { return rise.to > now - one_hour; }) >
           most_lines_an_hour;
}

} // namespace

Strings add_samples(History& history, const std::vector<PortSample>& samples, Seconds now, FirstTotal first_total) {
    Strings changes;
    std::set<std::string> present;
    for (const PortSample& sample : samples) {
        present.insert(sample.key);
        PortHistory& port = history.ports[sample.key];
        if (const std::string change = change_of(port, sample); history.time && !change.empty())
            changes.push_back(cat(sample.label, ' ', change));
        const bool is_new = port.condition.empty() || port.device_id != sample.device_id;
        if (is_new && !port.label.empty())
            count_creation(port, sample, now);
        if (is_new)
            port.disturbed = history.time || sample.appeared > now ? now : sample.appeared;
        if (sample.disturbed <= now)
            port.disturbed = std::max(port.disturbed, sample.disturbed);
        port.label = sample.label;
        port.condition = sample.condition;
        port.device_id = sample.device_id;
        add_counters(port, sample.counters, is_new && history.time ? *history.time : port.disturbed, now, first_total);
    }
    for (auto& [key, port] : history.ports) {
        if (present.contains(key))
            continue;
        if (!std::exchange(port.condition, "").empty())
            changes.push_back(port.label + " is gone");
        for (auto& [name, series] : port.counters)
            series.last_read = now;
    }
    history.time = now;
    forget_the_past(history, now);
    return changes;
}

Strings take_untold_rises(History& history) {
    const Seconds now = history.time.value_or(0);
    Strings lines;
    for (auto& [key, port] : history.ports) {
        Strings parts;
        for (auto& [name, series] : port.counters) {
            if (series.untold == 0 || !is_told(name))
                continue;
            const bool is_held = keeps_rising(series, now);
            if (is_held && now - series.last_told < one_hour)
                continue;
            parts.push_back(cat(name, " rose by ", std::exchange(series.untold, 0), " to ", series.value,
                                is_held ? " since the last such line" : ""));
            series.last_told = now;
        }
        if (!parts.empty())
            lines.push_back(
                cat(port.label, ": ", join(parts, ", "),
                    now < port.disturbed + settling_time ? " (not counted while the adapter settles)" : ""));
    }
    return lines;
}

Measure measure_rise(const Series& series, Seconds now, Seconds window) {
    const Seconds start = now - window;
    Measure measure;
    for (const Rise& rise : series.rises) {
        if (rise.to <= start)
            continue;
        add_to(measure.possible, rise.amount);
        if (rise.from >= start - longest_step)
            add_to(measure.certain, rise.amount);
    }
    return measure;
}

} // namespace rdma_stack
