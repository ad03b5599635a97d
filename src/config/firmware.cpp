#include "config/firmware.h"

#include "config/ini.h"
#include "config/values.h"

namespace rdma_stack {
namespace {

constexpr std::string_view at_least = ">=";
constexpr std::string_view digits = "0123456789";

// Of the first word: "20.39.1002 (MT_0000000223)" has three. None unless it starts with one.
std::vector<std::uint64_t> numbers_in(std::string_view version) {
    std::vector<std::uint64_t> numbers;
    version = version.substr(0, version.find_first_of(whitespace));
    while (!version.empty() && is_digit(version[0])) {
        const std::size_t end = std::min(version.find_first_not_of(digits), version.size());
        const auto number = parse_number<std::uint64_t>(version.substr(0, end));
        if (!number)
            return {};
        numbers.push_back(*number);
        version.remove_prefix(std::min(version.find_first_of(digits, end), version.size()));
    }
    return numbers;
}

bool can_fit(std::string_view word) {
    const bool is_least = word.starts_with(at_least);
    const std::string_view version = word.substr(is_least ? at_least.size() : 0);
    if (version.find_first_of("<>=") != std::string_view::npos || !std::ranges::all_of(version, is_printable))
        return false;
    if (is_least)
        return !is_glob(version) && !numbers_in(version).empty();
    // Any other word is a key that was taken for more of the list.
    return is_glob(version) || version.find_first_of(digits) == 0;
}

bool reaches(std::string_view firmware, std::string_view least_version, bool of_one_family) {
    std::vector<std::uint64_t> found = numbers_in(firmware);
    const std::vector<std::uint64_t> least = numbers_in(least_version);
    if (found.empty() || (of_one_family && found[0] != least[0]))
        return false;
    found.resize(least.size());
    return found >= least;
}

} // namespace

Strings parse_firmware(const std::string& value) {
    constexpr std::string_view expected = "versions, globs or a least version, such as 28.39.* or >=28.43.1014";
    Strings versions;
    for (const std::string_view word : words(value, " \t,")) {
        if (versions.empty() || versions.back() != at_least)
            versions.emplace_back();
        versions.back() += without_quotes(word);
    }
    if (versions.empty())
        refuse_value(expected, "");
    for (const std::string& version : versions)
        if (!can_fit(version))
            refuse_value(expected, version);
    return versions;
}

bool firmware_fits(const Strings& wanted, const std::string& firmware) {
    const auto is_least = [](const std::string& each) { return each.starts_with(at_least); };
    const bool has_families = std::ranges::count_if(wanted, is_least) > 1;
    return std::ranges::any_of(wanted, [&](const std::string& each) {
        return is_least(each) ? reaches(firmware, each.substr(at_least.size()), has_families)
                              : glob_matches(each, firmware);
    });
}

} // namespace rdma_stack
