#include "audit/dump.h"

#include <algorithm>

namespace rdma_stack::audit {
namespace {

constexpr std::size_t max_unreadable_listed = 1000;
constexpr std::size_t max_excerpt = 80;
constexpr std::size_t max_record_line = 1024;
constexpr std::string_view no_break_space = "\xc2\xa0";
constexpr std::string_view end_of_grep_colour = "\x1b[m\x1b[K";
constexpr std::string_view cut_record = "NodeRecord dump: (it has no NodeDescription)";

bool has_decoration(std::string_view line) {
    return line.find('\x1b') != std::string_view::npos || line.find(no_break_space) != std::string_view::npos;
}

// Drops a terminal's control sequences, and the no-break spaces that come from pasting out of a web page.
std::string without_decoration(std::string_view line) {
    std::string plain;
    while (!line.empty()) {
        std::size_t length = 1;
        if (line.starts_with("\x1b[")) {
            for (length = 2; length < line.size() && line[length] < '@';)
                ++length;
            ++length;
        } else if (line.starts_with(no_break_space)) {
            plain += ' ';
            length = no_break_space.size();
        } else {
            plain += line.front();
        }
        line.remove_prefix(std::min(length, line.size()));
    }
    return plain;
}

} // namespace

DumpReader::DumpReader(std::string source)
    : lines_(std::move(source), [this](const Line& line) {
          if (!parser_.skip(line.text))
              read(line);
      }) {}

void DumpReader::feed(std::string_view bytes) {
    seen_escape_ = seen_escape_ || bytes.find('\x1b') != std::string_view::npos;
    lines_.feed(bytes);
}

void DumpReader::read(const Line& line) {
    if (!broken_line_.empty()) {
        if (continue_broken_line(line))
            return;
        give_up_on_broken_line();
    }
    if (parse(line.text, line.number) == Outcome::unreadable) {
        broken_line_ = line.text;
        broken_number_ = line.number;
    }
}

bool DumpReader::continue_broken_line(const Line& line) {
    if (!line.after_carriage_return || broken_line_.size() + line.text.size() > max_record_line ||
        FormatParser::starts_record(line.text))
        return false;
    std::string joined = broken_line_ + std::string(line.text);
    if (parse(joined, broken_number_) == Outcome::read)
        joined.clear();
    else if (line.number != broken_number_)
        return false;
    broken_line_ = std::move(joined);
    return true;
}

inline Outcome DumpReader::parse(std::string_view text, std::size_t number) {
    const bool was_in_record = parser_.in_node_record();
    // grep colours words inside a description. Other control characters there are kept, to be shown.
    const bool coloured = seen_escape_ && text.find(end_of_grep_colour) != std::string_view::npos;
    Outcome outcome = coloured ? Outcome::noise : parser_.parse(text);
    if (outcome != Outcome::read && has_decoration(text))
        outcome = parser_.parse(without_decoration(text));
    const bool cut = parser_.take_cut_record();
    if (cut)
        report(record_number_, cut_record);
    if (cut || !was_in_record)
        record_number_ = number;
    return outcome;
}

void DumpReader::give_up_on_broken_line() {
    report(broken_number_, broken_line_);
    broken_line_.clear();
    parser_.leave_record();
}

void DumpReader::report(std::size_t number, std::string_view text) {
    if (++unreadable_count_ <= max_unreadable_listed)
        unreadable_.push_back({number, std::string(Cursor(text).rest().substr(0, max_excerpt))});
}

Fabric DumpReader::finish() {
    lines_.finish();
    if (!broken_line_.empty())
        give_up_on_broken_line();
    if (parser_.in_node_record())
        report(record_number_, cut_record);
    Fabric fabric = parser_.finish();
    fabric.unreadable_count = unreadable_count_;
    fabric.unreadable = std::move(unreadable_);
    return fabric;
}

} // namespace rdma_stack::audit
