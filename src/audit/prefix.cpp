#include "audit/prefix.h"

#include "base/text.h"

namespace rdma_stack::audit {
namespace {

// A take_ function removes what it names from the start of the text. Unlike to a Cursor, white space counts here.
using Text = std::string_view;

constexpr auto is_upper = [](char c) { return c >= 'A' && c <= 'Z'; };
constexpr auto is_lower = [](char c) { return c >= 'a' && c <= 'z'; };
constexpr auto is_alphanumeric = [](char c) { return is_lower(c) || is_upper(c) || is_digit(c); };
constexpr auto is_in_name = [](char c) { return is_alphanumeric(c) || c == '_' || c == '.' || c == '-'; };

bool take(Text& text, Text word) {
    const bool found = text.starts_with(word);
    text.remove_prefix(found ? word.size() : 0);
    return found;
}

bool take_run(Text& text, auto fits, std::size_t least = 1, std::size_t most = Text::npos) {
    const Text head = text.substr(0, most);
    const Text run(head.begin(), std::ranges::find_if_not(head, fits));
    return run.size() >= least && take(text, run);
}

bool take_one_of(Text& text, Text characters) {
    return !text.empty() && contains(characters, text.front()) && take(text, text.substr(0, 1));
}

// Leaves the text as it was if the steps fail halfway.
bool attempt(Text& text, auto steps) {
    Text rest = text;
    const bool taken = steps(rest);
    text = taken ? rest : text;
    return taken;
}

// "2026-01-05T", "01/05/2026 "
bool take_numeric_day(Text& text) {
    return take_run(text, is_digit, 1, 4) && take_one_of(text, "-/.") && take_run(text, is_digit, 1, 2) &&
           take_one_of(text, "-/.") && take_run(text, is_digit, 1, 4) && take_one_of(text, "-T_ ");
}

// "Mon ", "Jan "
bool take_short_name(Text& text) {
    return take_run(text, is_upper, 1, 1) && take_run(text, is_lower, 2, 2) && take(text, " ");
}

// "Jan  5 "
bool take_named_day(Text& text) {
    const auto is_space = [](char c) { return c == ' '; };
    return take_short_name(text) && take_run(text, is_space, 0) && take_run(text, is_digit, 1, 2) && take(text, " ");
}

bool at_end_of_word(Text text) {
    return text.empty() || take_one_of(text, " \t") || text == ":" || take(text, ": ") || take(text, ":\t");
}

// "Z", "+01:00", " -0500", " UTC"
bool take_zone(Text& text) {
    const auto take_offset = [](Text& rest) {
        take(rest, " ");
        if (!take_one_of(rest, "+-") || !take_run(rest, is_digit, 2, 2))
            return false;
        take(rest, ":");
        return take_run(rest, is_digit, 2, 2);
    };
    return (take(text, "Z") || attempt(text, take_offset) || (take(text, " ") && take_run(text, is_upper, 3, 4))) &&
           at_end_of_word(text);
}

// "9:14:02", then perhaps ".120", " AM" and a zone
bool take_clock(Text& text) {
    if (!take_run(text, is_digit, 1, 2) || !take(text, ":") || !take_run(text, is_digit, 2, 2) || !take(text, ":") ||
        !take_run(text, is_digit, 2, 2))
        return false;
    attempt(text, [](Text& rest) { return take_one_of(rest, ".,:") && take_run(rest, is_digit); });
    attempt(text, [](Text& rest) {
        return (take(rest, " AM") || take(rest, " PM")) && (at_end_of_word(rest) || take_zone(rest));
    });
    attempt(text, take_zone);
    return true;
}

bool take_day_and_clock(Text& text) {
    if (!attempt(text, take_numeric_day))
        attempt(text, take_named_day);
    return take_clock(text);
}

// Only date(1) puts a year last. Elsewhere such a number is a LID.
bool take_date_output(Text& text) {
    return take_short_name(text) && take_named_day(text) && take_clock(text) && take(text, " ") &&
           take_run(text, is_digit, 4, 4);
}

bool take_epoch_seconds(Text& text) {
    return take_run(text, is_digit, 10, 10) && (!take(text, ".") || take_run(text, is_digit));
}

// "[  12.000001]", "[2026-01-05 09:14:02]:", but not the "[1]" of a port.
bool take_bracketed_time(Text& text) {
    const std::size_t close = text.starts_with('[') ? text.find(']') : Text::npos;
    for (std::size_t i = 2; close != Text::npos && i + 1 < close; ++i) {
        if ((text[i] == '.' || text[i] == ':') && is_digit(text[i - 1]) && is_digit(text[i + 1])) {
            text.remove_prefix(close + 1);
            take(text, ":");
            return true;
        }
    }
    return false;
}

// With the ":", " -" or " |" that may set it off.
bool take_time_stamp(Text& text) {
    if (!attempt(text, take_day_and_clock) && !attempt(text, take_date_output) && !attempt(text, take_epoch_seconds))
        return take_bracketed_time(text);
    const auto take_gap = [](Text& rest) { return rest.empty() || take_one_of(rest, " \t"); };
    const auto take_mark = [&](Text& rest) {
        return (take(rest, ":") || take(rest, " -") || take(rest, " |")) && take_gap(rest);
    };
    return attempt(text, take_mark) || take_gap(text);
}

// "sm1:", "sm[1-2,4]:", "dumps/monday.txt:"
bool starts_with_host_label(Text text) {
    const auto is_in_label = [](char c) { return is_in_name(c) || c == '[' || c == ']' || c == ',' || c == '/'; };
    return take_run(text, is_alphanumeric) && take_run(text, is_in_label, 0) && take(text, ":");
}

// "sm1 fabric[42]: " and a message
bool starts_with_syslog_label(Text text) {
    return take_run(text, is_in_name) && take(text, " ") && take_run(text, is_in_name) &&
           (!take(text, "[") || (take_run(text, is_digit) && take(text, "]"))) && take(text, ":") &&
           take_one_of(text, " \t") && text.find_first_not_of(" \t") != Text::npos;
}

// "CA: node01:" and "NodeDescription.....rack4: a" start like a label.
bool is_start_of_record(Text label) {
    constexpr Text kinds[] = {"ca", "sw", "switch", "rt", "router"};
    return contains(kinds, lower(label)) || label.find("..") != Text::npos;
}

void take_margin(Text& text) {
    const auto is_margin = [](char c) { return c == ' ' || c == '\t' || c == '>'; }; // > quotes in a mail
    take_run(text, is_margin);
}

} // namespace

PrefixedLine split_prefix(std::string_view line) {
    take_margin(line);
    const bool stamped = attempt(line, take_time_stamp);
    take_margin(line);
    const bool logged = stamped && starts_with_syslog_label(line);
    const Text label = line.substr(0, line.find(':'));
    if (label == line || (!logged && !starts_with_host_label(line)) || is_start_of_record(label))
        return {.text = line};
    line.remove_prefix(label.size() + 1);
    take_margin(line);
    attempt(line, take_time_stamp);
    take_margin(line);
    // logger's process id may change in the middle of a record.
    return {.label = logged ? label.substr(0, label.find('[')) : label, .text = line};
}

} // namespace rdma_stack::audit
