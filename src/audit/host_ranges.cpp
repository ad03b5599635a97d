#include "audit/host_ranges.h"

#include "base/error.h"
#include "host/system/hostname.h"

namespace rdma_stack::audit {
namespace {

constexpr std::size_t max_hosts = 1'000'000;
constexpr std::size_t max_digits = 9;
constexpr std::size_t max_excerpt = 80;
constexpr auto npos = std::string_view::npos;

void check_count(std::size_t count, std::size_t room) {
    if (count > room)
        throw InputError(cat("there are more than the limit of ", max_hosts, " names"));
}

// Sites have underscores in their names, whatever the RFC says.
bool is_usable_name(std::string name) {
    std::ranges::replace(name, '_', 'x');
    return is_valid_hostname(name);
}

// What stands between brackets: 7, 001-128 or 1-9/2, and more after commas. The first number gives the width.
Strings expand_ranges(std::string_view ranges, std::size_t room) {
    Strings numbers;
    for (const std::string_view range : split(ranges, ',')) {
        const auto stepped = split(range, '/');
        const auto ends = split(stepped.front(), '-');
        const std::size_t width = trim(ends.front()).size();
        const auto first = parse_number<std::uint32_t>(trim(ends.front()));
        const auto last = parse_number<std::uint32_t>(trim(ends.back()));
        const auto step = parse_number<std::uint32_t>(stepped.size() > 1 ? trim(stepped.back()) : "1").value_or(0);
        if (stepped.size() > 2 || ends.size() > 2 || !first || !last || *first > *last || step == 0 ||
            width > max_digits)
            throw InputError(cat(quote(range.substr(0, max_excerpt)), " is not a range such as 7, 001-128 or 1-9/2"));
        check_count(numbers.size() + (*last - *first) / step + 1, room);
        for (std::uint64_t number = *first; number <= *last; number += step) {
            const std::string digits = cat(number);
            numbers.push_back(std::string(width - std::min(width, digits.size()), '0') + digits);
        }
    }
    return numbers;
}

void append_pattern(Strings& hosts, std::string_view pattern) {
    const std::size_t room = max_hosts - hosts.size();
    std::vector<Strings> parts; // a name is one choice from each
    std::size_t count = 1;
    check_count(count, room);
    std::string_view rest = pattern;
    for (std::size_t open = 0; (open = rest.find('[')) != npos;) {
        const std::size_t close = rest.find(']', open);
        if (close == npos)
            throw InputError(cat(quote(pattern.substr(0, max_excerpt)), " lacks a ']'"));
        parts.push_back({std::string(rest.substr(0, open))});
        parts.push_back(expand_ranges(rest.substr(open + 1, close - open - 1), room / count));
        count *= parts.back().size();
        rest.remove_prefix(close + 1);
    }

    for (std::size_t index = 0; index < count; ++index) {
        std::string name;
        std::size_t run = count; // how many names in a row share their choices so far
        for (const Strings& choices : parts) {
            run /= choices.size();
            name += choices[index / run % choices.size()];
        }
        name += rest;
        if (!is_usable_name(name))
            throw InputError(cat(quote(pattern.substr(0, max_excerpt)), " is not a host name; ",
                                 pattern.find_first_of("@!&^") != npos
                                     ? "resolve groups and operators with 'nodeset -f' first"
                                     : "put names or ranges one on each line, or between commas"));
        hosts.push_back(std::move(name));
    }
}

} // namespace

void append_hosts(Strings& hosts, std::string_view list) {
    while (!list.empty()) {
        std::size_t end = 0;
        for (bool in_brackets = false; end < list.size() && (in_brackets || list[end] != ','); ++end)
            in_brackets = list[end] == '[' || (in_brackets && list[end] != ']');
        if (const std::string_view pattern = trim(list.substr(0, end)); !pattern.empty())
            append_pattern(hosts, pattern);
        list.remove_prefix(std::min(end + 1, list.size()));
    }
}

} // namespace rdma_stack::audit
