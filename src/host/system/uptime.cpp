#include "host/system/uptime.h"

namespace rdma_stack {
namespace {

constexpr std::pair<char, Seconds> units[] = {{'d', 86400}, {'h', 3600}, {'m', 60}, {'s', 1}};

} // namespace

std::optional<Seconds> read_uptime(const Root& root) {
    const std::string text = root.value("/proc/uptime").value_or("");
    return parse_number<std::uint32_t>(text.substr(0, text.find_first_of(". ")));
}

std::string format_span(Seconds span) {
    const auto* unit = std::ranges::find_if(units, [&](const auto& each) { return span % each.second == 0; });
    return cat(span / unit->second, unit->first);
}

std::optional<Seconds> parse_span(std::string_view text) {
    for (const auto& [letter, length] : units)
        if (lower(text).ends_with(letter))
            if (const auto count =
                    parse_number<std::uint32_t>(text.size() == 1 ? "1" : text.substr(0, text.size() - 1)))
                return *count * length;
    return std::nullopt;
}

} // namespace rdma_stack
