#include "config/limits.h"

#include "base/error.h"
#include "config/values.h"
#include "host/rdma/counters.h"

namespace rdma_stack {
namespace {

constexpr Seconds shortest_window = 60;
// Drivers have real counters that are three edits from a known one, such as port_xmit_data.
constexpr std::size_t most_edits_of_a_typo = 2;
constexpr std::size_t max_counter_name_size = 64;

// Also in perfquery's spelling, such as LinkDownedCounter. Any other name is left for the port to have.
std::string counter_named(std::string_view name) {
    const auto bare = [](std::string_view text) { return join(words(lower(text), "_-"), ""); };
    std::vector<std::string_view> known{carrier_counter};
    for (const CounterKind& kind : known_counters())
        known.push_back(kind.name);
    for (const std::string_view counter : known)
        if (bare(name) == bare(counter) || bare(name) == bare(counter) + "counter")
            return std::string(counter);
    if (const std::string_view meant = closest(lower(name), known, most_edits_of_a_typo); !meant.empty())
        throw InputError(cat("unknown counter ", quote(name.substr(0, 60)), "; did you mean ", quote(meant), '?'));
    return parse_word(name, "a counter's name", max_counter_name_size);
}

Seconds parse_window(std::string_view text) {
    const auto window = parse_span(text);
    if (!window || *window < shortest_window || *window > longest_window)
        refuse_value("a time from 1m to 7d in s, m, h or d, such as link_downed:3/1h", text);
    return *window;
}

} // namespace

std::vector<CounterLimit> parse_counter_limits(const std::string& value) {
    constexpr std::string_view expected = "COUNTER:LIMIT or COUNTER:LIMIT/TIME, such as link_downed:3/1h";
    auto around_slashes = split(value, '/');
    std::ranges::transform(around_slashes, around_slashes.begin(), trim);
    const std::string tidy = join(around_slashes, "/");
    const auto parts = words(tidy, " \t,:=");
    if (parts.empty() || parts.size() % 2 != 0)
        refuse_value(expected, value);
    std::vector<CounterLimit> limits;
    for (std::size_t i = 0; i < parts.size(); i += 2) {
        const std::size_t slash = parts[i + 1].find('/');
        const auto most = parse_number<std::uint64_t>(parts[i + 1].substr(0, slash));
        if (!most)
            refuse_value(expected, cat(parts[i], ':', parts[i + 1]));
        CounterLimit& limit = limits.emplace_back(CounterLimit{counter_named(parts[i]), *most});
        if (slash != std::string_view::npos)
            limit.window = parse_window(parts[i + 1].substr(slash + 1));
    }
    return limits;
}

std::string limit_text(const CounterLimit& limit) {
    return cat(limit.counter, ':', limit.most, limit.window ? '/' + format_span(*limit.window) : "");
}

std::optional<std::string> why_unreachable(const CounterLimit& limit) {
    const CounterKind* kind = find_counter_kind(limit.counter);
    if (kind == nullptr || limit.most < kind->largest())
        return std::nullopt;
    return cat(limit.counter, " stops at ", kind->largest(), ", so it can never exceed ", limit.most);
}

std::span<const CounterLimit> limits_of(const Group& group) {
    return group.limits ? std::span<const CounterLimit>(group.limits->value) : std::span<const CounterLimit>();
}

bool declares_window(const Config& config) {
    for (const Group& group : config.groups)
        for (const CounterLimit& limit : limits_of(group))
            if (limit.window)
                return true;
    return false;
}

} // namespace rdma_stack
