#pragma once

#include <algorithm>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rdma_stack {

using Strings = std::vector<std::string>;

namespace detail {
void append(std::string& text, std::string_view part);
void append(std::string& text, char part);
template <std::integral Number>
void append(std::string& text, Number part) {
    char digits[24];
    text.append(digits, std::to_chars(digits, std::end(digits), part).ptr - digits);
}
} // namespace detail

// Appends strings, characters and integers.
template <class... Parts>
void append(std::string& text, const Parts&... parts) {
    (detail::append(text, parts), ...);
}

// The same, as a new string.
template <class... Parts>
std::string cat(const Parts&... parts) {
    std::string text;
    append(text, parts...);
    return text;
}

template <class Range>
std::string join(const Range& parts, std::string_view separator) {
    std::string text;
    std::string_view between;
    for (const auto& part : parts) {
        text += std::exchange(between, separator);
        detail::append(text, part);
    }
    return text;
}

template <class Range, class Value>
bool contains(const Range& range, const Value& value) {
    return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

inline bool overlap(const Strings& one, const Strings& other) {
    return std::ranges::find_first_of(one, other) != one.end();
}

// The whole text must be the number. Base 16 takes no "0x".
template <std::integral Number>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
    Number number{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
    if (error != std::errc{} || end != text.data() + text.size())
        return std::nullopt;
    return number;
}
// "16.0" or "2.5". Needs no locale.
std::optional<double> parse_decimal(std::string_view text);
// With or without 0x.
std::optional<std::uint32_t> parse_hex(std::string_view text);

inline constexpr std::string_view whitespace = " \t\r\n\v\f";

std::string_view trim(std::string_view text);
std::string_view without_bom(std::string_view text);
std::string lower(std::string_view text);
// Keeps empty parts.
std::vector<std::string_view> split(std::string_view text, char separator);
// Drops empty parts.
std::vector<std::string_view> words(std::string_view text, std::string_view separators = whitespace);
// Lower case, padded with zeros, no "0x".
std::string hex(std::uint64_t number, std::size_t width);
bool glob_matches(const std::string& pattern, const std::string& text);

// mlx5_2 before mlx5_10.
bool natural_less(std::string_view left, std::string_view right);

inline constexpr auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
inline constexpr auto is_printable = [](char c) { return c >= ' ' && c <= '~'; };
// For a terminal or a log: every byte but printable ASCII becomes \xNN.
std::string printable(std::string_view text);
// The same in double quotes, with quotes and backslashes escaped.
std::string quote(std::string_view text);

// The known word that this one is, or is probably a misspelling of. Empty if none is close.
std::string_view closest(std::string_view word, const std::vector<std::string_view>& known,
                         std::size_t most_edits = 64);
// `; did you mean "format"?` when one of the known words is close, else nothing.
std::string suggestion(std::string_view word, const std::vector<std::string_view>& known);

} // namespace rdma_stack
