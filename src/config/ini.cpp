#include "config/ini.h"

namespace rdma_stack {
namespace {

using Kind = IniLine::Kind;

// A comment starts at " ;" or " #", but not at the number sign in "%h #%n" or "%h #1".
std::string_view without_comment(std::string_view text) {
    const auto is_number_sign = [&](std::size_t at) { return text.find_first_of("%0123456789", at) == at + 1; };
    for (std::size_t i = 1; i < text.size(); ++i)
        if (contains(whitespace, text[i - 1]) && (text[i] == ';' || (text[i] == '#' && !is_number_sign(i))))
            return trim(text.substr(0, i));
    return trim(text);
}

bool is_blank_or_comment(std::string_view trimmed) {
    return trimmed.empty() || trimmed.starts_with('#') || trimmed.starts_with(';');
}

IniLine parse_section(std::string_view line) {
    // The last bracket, since a glob may have some of its own.
    const std::size_t close = without_comment(line).rfind(']');
    if (close == std::string_view::npos || !is_blank_or_comment(trim(line.substr(close + 1))))
        return {.kind = Kind::bad_section,
                .name = std::string(line.substr(1, 60)),
                .value = cat("expected [section], found ", quote(line.substr(0, 60)))};
    return {.kind = Kind::section, .name = std::string(trim(line.substr(1, close - 1)))};
}

std::string key_name(std::string_view key) {
    return join(split(lower(key), '_'), "-");
}

std::string_view first_word(std::string_view line) {
    return line.substr(0, line.find_first_of(" \t=:"));
}

IniLine parse_setting(std::string_view line) {
    const std::size_t mark = line.find_first_of("=:");
    const std::string_view key = trim(line.substr(0, mark)).substr(0, 60);
    if (mark == std::string_view::npos || key.empty())
        return {.name = key_name(first_word(line).substr(0, 60)),
                .value = cat("expected key = value, found ", quote(line.substr(0, 60)))};

    const std::string_view rest = line.substr(mark + 1);
    const std::string_view value = trim(rest);
    if (!value.starts_with('"') && !value.starts_with('\''))
        return {.kind = Kind::setting, .name = key_name(key), .value = std::string(without_comment(rest))};
    const std::size_t close = value.find(value.front(), 1);
    if (close == std::string_view::npos || !is_blank_or_comment(trim(value.substr(close + 1))))
        return {.name = key_name(key), .value = cat("the quotes must enclose the whole value of ", quote(key))};
    return {.kind = Kind::setting, .name = key_name(key), .value = std::string(trim(value.substr(1, close - 1)))};
}

// Selectors and limits have colons and equals signs too, but no space before them.
bool sets_a_key(std::string_view line, const std::vector<std::string_view>& keys) {
    const std::string_view rest = line.substr(first_word(line).size());
    if (rest.starts_with('=') || rest.starts_with(':'))
        return contains(keys, key_name(first_word(line)));
    return trim(rest).starts_with('=') || (trim(rest).starts_with(':') && contains(keys, key_name(first_word(line))));
}

// In a list, no number sign is part of a value.
std::string_view list_part(std::string_view text) {
    return trim(without_comment(text).substr(0, text.find('#')));
}

std::string replaced(std::string_view text, std::string_view old_part, char replacement) {
    std::string result;
    for (std::size_t at = 0; (at = text.find(old_part)) != std::string_view::npos;) {
        append(result, text.substr(0, at), replacement);
        text.remove_prefix(at + old_part.size());
    }
    return result.append(text);
}

// With plain newlines and spaces, whichever editor or web page the text went through.
std::string normalised(std::string_view text) {
    return replaced(replaced(replaced(text, "\r\n", '\n'), "\r", '\n'), "\xc2\xa0", ' ');
}

} // namespace

std::vector<IniLine> parse_ini(std::string_view text, const std::vector<std::string_view>& keys,
                               const std::vector<std::string_view>& lists) {
    const std::string plain = normalised(text);
    std::vector<IniLine> lines;
    int number = 0;
    // Of the last setting, while its list may go on.
    std::optional<std::size_t> list_indent;
    bool after_backslash = false;
    for (const std::string_view raw : split(plain, '\n')) {
        ++number;
        const std::string_view line = trim(without_bom(raw));
        if (is_blank_or_comment(line))
            continue;
        const std::size_t indent = without_bom(raw).find_first_not_of(whitespace);
        if (list_indent && !line.starts_with('[') &&
            (after_backslash ? !sets_a_key(line, {}) : indent > *list_indent && !sets_a_key(line, keys))) {
            append(lines.back().value, ' ', list_part(line));
        } else {
            IniLine& parsed = lines.emplace_back(line.starts_with('[') ? parse_section(line) : parse_setting(line));
            parsed.number = number;
            const bool is_list = parsed.kind == Kind::setting && contains(lists, parsed.name);
            list_indent = is_list ? std::optional(indent) : std::nullopt;
            if (is_list)
                parsed.value = std::string(list_part(parsed.value));
        }
        after_backslash = list_indent && lines.back().value.ends_with('\\');
        if (after_backslash)
            lines.back().value.pop_back();
    }
    return lines;
}

std::string_view without_quotes(std::string_view word) {
    const bool quoted = word.size() >= 2 && (word[0] == '"' || word[0] == '\'') && word.back() == word[0];
    return quoted ? word.substr(1, word.size() - 2) : word;
}

} // namespace rdma_stack
