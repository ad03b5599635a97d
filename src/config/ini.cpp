#include "config/ini.h"

#include <ini.h>

namespace rdma_stack {
namespace {

using Kind = IniLine::Kind;

// Less than inih's line buffer as any distro builds it.
constexpr std::size_t inih_line_size = 180;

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
        return {.kind = Kind::bad_section, .value = cat("expected [section], found ", quote(line.substr(0, 60)))};
    return {.kind = Kind::section, .name = std::string(trim(line.substr(1, close - 1)))};
}

// inih finds the key. The value comes from the line itself, since inih cuts long ones and knows no quotes.
IniLine parse_setting(std::string_view line) {
    std::string key;
    const auto keep_key = [](void* target, const char*, const char* name, const char*) noexcept {
        *static_cast<std::string*>(target) = name;
        return 1;
    };
    if (ini_parse_string(std::string(line.substr(0, inih_line_size)).c_str(), keep_key, &key) != 0 || key.empty())
        return {.value = cat("expected key = value, found ", quote(line.substr(0, 60)))};

    const std::string_view rest = line.substr(line.find_first_of("=:") + 1);
    const std::string_view value = trim(rest);
    if (!value.starts_with('"') && !value.starts_with('\''))
        return {.kind = Kind::setting, .name = lower(key), .value = std::string(without_comment(rest))};
    const std::size_t close = value.find(value.front(), 1);
    if (close == std::string_view::npos || !is_blank_or_comment(trim(value.substr(close + 1))))
        return {.value = cat("the quotes must enclose the whole value of ", quote(key))};
    return {.kind = Kind::setting, .name = lower(key), .value = std::string(trim(value.substr(1, close - 1)))};
}

void replace_all(std::string& text, std::string_view old_part, char replacement) {
    std::size_t kept = std::min(text.find(old_part), text.size());
    for (std::size_t at = kept; at < text.size(); ++kept) {
        const bool found = text.compare(at, old_part.size(), old_part) == 0;
        text[kept] = found ? replacement : text[at];
        at += found ? old_part.size() : 1;
    }
    text.resize(kept);
}

// With plain newlines and spaces, whichever editor or web page the text went through.
std::string normalised(std::string text) {
    replace_all(text, "\r\n", '\n');
    replace_all(text, "\r", '\n');
    replace_all(text, "\xc2\xa0", ' ');
    return text;
}

} // namespace

std::vector<IniLine> parse_ini(std::string_view text) {
    if (text.find('\0') != std::string_view::npos)
        return {{.number = 1, .value = "the file has NUL bytes, as UTF-16 does; save it as UTF-8"}};
    const std::string plain = normalised(std::string(text));
    std::vector<IniLine> lines;
    int number = 0;
    for (const std::string_view raw : split(plain, '\n')) {
        ++number;
        const std::string_view line = trim(without_bom(raw));
        if (is_blank_or_comment(line))
            continue;
        lines.push_back(line.starts_with('[') ? parse_section(line) : parse_setting(line));
        lines.back().number = number;
    }
    return lines;
}

} // namespace rdma_stack
