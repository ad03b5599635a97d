#include "base/text.h"

#include <fnmatch.h>
#include <numeric>

namespace rdma_stack {
namespace {

// Takes the digits off the front of text, and returns them without leading zeros.
std::string_view take_number(std::string_view& text) {
    std::size_t end = 0;
    while (end < text.size() && is_digit(text[end]))
        ++end;
    std::string_view number = text.substr(0, end);
    text.remove_prefix(end);
    while (number.starts_with('0'))
        number.remove_prefix(1);
    return number;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<std::size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char c : from) {
        std::size_t diagonal = row[0]++;
        for (std::size_t i = 1; i < row.size(); ++i) {
            const std::size_t replaced = diagonal + (c == to[i - 1] ? 0 : 1);
            diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
        }
    }
    return row.back();
}

std::string escape(std::string_view text, std::string_view backslashed) {
    std::string result;
    result.reserve(text.size());
    for (const char c : text) {
        if (!is_printable(c))
            result += cat("\\x", hex(static_cast<unsigned char>(c), 2));
        else if (contains(backslashed, c))
            result += {'\\', c};
        else
            result += c;
    }
    return result;
}

} // namespace

void detail::append(std::string& text, std::string_view part) {
    text += part;
}

void detail::append(std::string& text, char part) {
    text += part;
}

std::string_view trim(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(whitespace), text.size()));
    return text.substr(0, text.find_last_not_of(whitespace) + 1);
}

std::string_view without_bom(std::string_view text) {
    return text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
}

std::string lower(std::string_view text) {
    std::string result(text);
    for (char& c : result)
        if (c >= 'A' && c <= 'Z')
            c = static_cast<char>(c - 'A' + 'a');
    return result;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> parts;
    for (std::size_t end = 0; (end = text.find(separator)) != std::string_view::npos; text.remove_prefix(end + 1))
        parts.push_back(text.substr(0, end));
    parts.push_back(text);
    return parts;
}

std::vector<std::string_view> words(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> parts;
    for (std::size_t at = 0; (at = text.find_first_not_of(separators, at)) != std::string_view::npos;) {
        parts.push_back(text.substr(at, text.find_first_of(separators, at) - at));
        at += parts.back().size();
    }
    return parts;
}

std::string hex(std::uint64_t number, std::size_t width) {
    char digits[16];
    std::string text(digits, std::to_chars(digits, std::end(digits), number, 16).ptr);
    return std::string(width - std::min(width, text.size()), '0') + text;
}

bool glob_matches(const std::string& pattern, const std::string& text) {
    return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

bool natural_less(std::string_view left, std::string_view right) {
    std::string_view a = left;
    std::string_view b = right;
    while (!a.empty() && !b.empty()) {
        if (is_digit(a[0]) && is_digit(b[0])) {
            const std::string_view x = take_number(a);
            const std::string_view y = take_number(b);
            if (x != y)
                return x.size() == y.size() ? x < y : x.size() < y.size();
        } else if (a[0] != b[0]) {
            return a.substr(0, 1) < b.substr(0, 1);
        } else {
            a.remove_prefix(1);
            b.remove_prefix(1);
        }
    }
    return a.empty() && b.empty() ? left < right : a.empty();
}

std::optional<double> parse_decimal(std::string_view text) {
    const auto parts = split(text, '.');
    const auto whole = parse_number<std::uint16_t>(parts[0]);
    const auto tenths = parse_number<std::uint8_t>(parts.size() > 1 ? parts[1].substr(0, 1) : "0");
    if (!whole || !tenths || parts.size() > 2)
        return std::nullopt;
    return (*whole * 10 + *tenths) / 10.0;
}

std::optional<std::uint32_t> parse_hex(std::string_view text) {
    return parse_number<std::uint32_t>(text.substr(text.starts_with("0x") || text.starts_with("0X") ? 2 : 0), 16);
}

std::string printable(std::string_view text) {
    return std::all_of(text.begin(), text.end(), is_printable) ? std::string(text) : escape(text, "");
}

std::string quote(std::string_view text) {
    return cat('"', escape(text, "\"\\"), '"');
}

std::string_view closest(std::string_view word, const std::vector<std::string_view>& known, std::size_t most_edits) {
    if (const auto same = std::ranges::find(known, word); same != known.end())
        return *same;
    std::string_view best;
    std::size_t best_distance = std::min({word.size() / 4 + 2, word.size(), most_edits + 1});
    for (const std::string_view candidate : known) {
        const std::size_t distance = edit_distance(word.substr(0, 64), candidate);
        if (distance < best_distance) {
            best = candidate;
            best_distance = distance;
        }
    }
    return best;
}

std::string suggestion(std::string_view word, const std::vector<std::string_view>& known) {
    const std::string_view best = closest(word, known);
    return best.empty() ? "" : cat("; did you mean ", quote(best), '?');
}

} // namespace rdma_stack
