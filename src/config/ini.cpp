#include "config/ini.h"

#include <ini.h>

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

// inih reports only the first line that it refuses, so each line counts as bad until inih has taken it.
IniLine bad_setting(std::string_view line) {
    return {.name = key_name(first_word(line).substr(0, 60)),
            .value = cat("expected key = value, found ", quote(line.substr(0, 60)))};
}

// What follows the equals sign. Nothing if its quotes do not enclose all of it.
std::optional<std::string_view> unquoted_value(std::string_view rest) {
    const std::string_view value = trim(rest);
    if (!value.starts_with('"') && !value.starts_with('\''))
        return without_comment(rest);
    const std::size_t close = value.find(value.front(), 1);
    if (close == std::string_view::npos || !is_blank_or_comment(trim(value.substr(close + 1))))
        return std::nullopt;
    return trim(value.substr(1, close - 1));
}

// Also "rate 400", which lacks only its equals sign. Selectors and limits have that sign too, but no space before it.
bool starts_with_a_key(std::string_view line, const std::vector<std::string_view>& keys) {
    const std::string_view word = first_word(line);
    const std::string_view rest = line.substr(word.size());
    return contains(keys, key_name(word)) || (!rest.starts_with('=') && trim(rest).starts_with('='));
}

// These begin like a key. After a backslash, they are taken for entries of a group's ports.
bool is_selector(std::string_view line) {
    const std::string_view word = line.substr(0, line.find_first_of(whitespace));
    return lower(word).starts_with("name=") || (lower(word).starts_with("rate=") && contains(word, ','));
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

// Stands on both sides of inih, and keeps from it what it would misread in silence. It cuts long lines and headers,
// takes an indented key for more of the last value, and knows neither quotes nor a comment that starts with " #".
struct Stream {
    std::vector<std::string_view> raw_lines;
    const std::vector<std::string_view>& keys;
    const std::vector<std::string_view>& lists;

    std::vector<IniLine> lines;
    int number = 0;
    // Of the last setting, while its list may go on.
    std::optional<std::size_t> list_indent;
    bool after_backslash = false;

    // Of the line that inih is parsing.
    std::size_t indent = 0;
    bool continues_list = false;
    std::optional<std::string_view> withheld_value;

    // The next line for inih, which has room for that many bytes.
    std::optional<std::string> next_line(std::size_t room) {
        while (std::cmp_less(number, raw_lines.size())) {
            const std::string_view raw = without_bom(raw_lines[number++]);
            const std::string_view line = trim(raw);
            if (is_blank_or_comment(line))
                continue;
            indent = raw.find_first_not_of(whitespace);
            withheld_value.reset();
            continues_list = list_indent && goes_on_with_list(line);
            if (continues_list)
                return continuation(line, room);
            list_indent.reset();
            lines.push_back(line.starts_with('[') ? parse_section(line) : bad_setting(line));
            lines.back().number = number;
            if (!line.starts_with('['))
                return setting(line, room);
        }
        return std::nullopt;
    }

    bool goes_on_with_list(std::string_view line) const {
        if (after_backslash && lines.back().name == "ports" && is_selector(line))
            return true;
        return (after_backslash || indent > list_indent) && !line.starts_with('[') && !starts_with_a_key(line, keys);
    }

    std::string continuation(std::string_view line, std::size_t room) {
        if (line.size() >= room)
            withheld_value = line;
        return cat(' ', line.substr(0, room - 1));
    }

    std::string setting(std::string_view line, std::size_t room) {
        const std::size_t separator = line.find_first_of("=:");
        const bool misread = line.size() > room || line.find_first_of("\"'#") != std::string_view::npos;
        if (!misread || separator == std::string_view::npos)
            return std::string(line.substr(0, room));
        withheld_value = line.substr(separator + 1);
        return cat(trim(line.substr(0, separator)), '=').substr(0, room);
    }

    void take(std::string_view key, std::string_view value) {
        IniLine& line = lines.back();
        if (continues_list)
            append(line.value, ' ', list_part(withheld_value.value_or(value)));
        else if (!key.empty())
            take_setting(line, key.substr(0, 60), withheld_value ? unquoted_value(*withheld_value) : value);
        after_backslash = list_indent && line.value.ends_with('\\');
        if (after_backslash)
            line.value.pop_back();
    }

    void take_setting(IniLine& line, std::string_view key, std::optional<std::string_view> value) {
        line.name = key_name(key);
        if (!value) {
            line.value = cat("the quotes must enclose the whole value of ", quote(key));
            return;
        }
        line.kind = Kind::setting;
        if (contains(lists, line.name))
            list_indent = indent;
        line.value = list_indent ? list_part(*value) : *value;
    }
};

char* read_line(char* buffer, int size, void* stream) noexcept {
    // inih wants room for CR, LF and NUL.
    const auto line = static_cast<Stream*>(stream)->next_line(size - 3);
    if (!line)
        return nullptr;
    buffer[line->copy(buffer, size - 1)] = '\0';
    return buffer;
}

int take_value(void* stream, const char* /*section*/, const char* key, const char* value) noexcept {
    static_cast<Stream*>(stream)->take(key, value);
    return 1;
}

} // namespace

std::vector<IniLine> parse_ini(std::string_view text, const std::vector<std::string_view>& keys,
                               const std::vector<std::string_view>& lists) {
    const std::string plain = normalised(text);
    Stream stream{split(plain, '\n'), keys, lists};
    if (ini_parse_stream(read_line, &stream, take_value, &stream) < 0)
        throw std::bad_alloc();
    return std::move(stream.lines);
}

std::string_view without_quotes(std::string_view word) {
    const bool quoted = word.size() >= 2 && (word[0] == '"' || word[0] == '\'') && word.back() == word[0];
    return quoted ? word.substr(1, word.size() - 2) : word;
}

} // namespace rdma_stack
