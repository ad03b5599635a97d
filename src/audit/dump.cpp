#include "audit/dump.h"

#include "audit/failed_queries.h"
#include "audit/formats.h"
#include "audit/prefix.h"
#include "base/error.h"

#include <algorithm>
#include <map>
#include <utility>

namespace rdma_stack::audit {
namespace {

constexpr std::size_t max_lines_listed = 1000;
constexpr std::size_t max_labels = 100'000;
constexpr std::size_t max_excerpt = 160;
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

void report(ReportedLines& lines, std::size_t number, std::string_view text) {
    if (++lines.count <= max_lines_listed)
        lines.first.push_back({number, std::string(Cursor(text).rest().substr(0, max_excerpt))});
}

// Hands one writer's lines to a parser, repairs those that it cannot read, and reports what is beyond repair.
class DumpReader {
public:
    DumpReader(FabricBuilder& builder, ReportedLines& unreadable) : parser_(builder), unreadable_(unreadable) {}

    Outcome read(std::string_view text, std::size_t number) {
        give_up_on_broken_line();
        const Outcome outcome = parse(text, number);
        if (outcome == Outcome::unreadable) {
            broken_line_ = text;
            broken_number_ = number;
        }
        return outcome;
    }

    // True if this is the rest of the last line.
    bool continue_broken_line(const Line& line) {
        if (broken_line_.empty() || !line.after_carriage_return ||
            broken_line_.size() + line.text.size() > max_record_line ||
            FormatParser::starts_record(split_prefix(line.text).text))
            return false;
        std::string joined = cat(broken_line_, line.text);
        if (parse(joined, broken_number_) == Outcome::read)
            joined.clear();
        else if (line.number != broken_number_)
            return false;
        broken_line_ = std::move(joined);
        return true;
    }

    void finish() {
        give_up_on_broken_line();
        if (parser_.in_node_record())
            report(unreadable_, record_number_, cut_record);
    }

private:
    Outcome parse(std::string_view text, std::size_t number) {
        const bool was_in_record = parser_.in_node_record();
        // grep colours words inside a description. Other control characters there are kept, to be shown.
        const bool coloured = text.find(end_of_grep_colour) != std::string_view::npos;
        Outcome outcome = coloured ? Outcome::noise : parser_.parse(text);
        if (outcome != Outcome::read && has_decoration(text))
            outcome = parser_.parse(without_decoration(text));
        const bool cut = parser_.take_cut_record();
        if (cut)
            report(unreadable_, record_number_, cut_record);
        if (cut || !was_in_record)
            record_number_ = number;
        return outcome;
    }

    void give_up_on_broken_line() {
        if (broken_line_.empty())
            return;
        report(unreadable_, broken_number_, std::exchange(broken_line_, {}));
        parser_.leave_record();
    }

    FormatParser parser_;
    ReportedLines& unreadable_;
    std::string broken_line_; // unreadable so far; a stray CR may have cut it in two
    std::size_t broken_number_ = 0;
    std::size_t record_number_ = 0; // where the open saquery record began
};

} // namespace

Fabric read_dump(const Input& input) {
    Fabric fabric{.source = input.source};
    FabricBuilder builder;
    // clush and pdsh mix the lines of their hosts, and a record may have several.
    std::map<std::string, DumpReader> by_label;
    DumpReader* reader = nullptr;
    std::size_t last_number = 0;
    for_each_line(input, [&](const Line& line) {
        if (reader != nullptr && reader->continue_broken_line(line))
            return;
        // On a terminal, clush colours its label.
        std::string plain;
        std::string_view whole = line.text;
        if (whole.starts_with('\x1b'))
            whole = plain = without_decoration(whole);
        const auto [label, text] = split_prefix(whole);
        // To clush and pdsh a CR ends no line, so what follows one has no label of its own.
        if (std::exchange(last_number, line.number) != line.number || !label.empty())
            reader = &by_label.try_emplace(cat(label), builder, fabric.unreadable).first->second;
        if (by_label.size() > max_labels)
            throw InputError(cat(input.source, " has lines from more than the limit of ", max_labels, " hosts"));
        if (reader->read(text, line.number) != Outcome::read && tells_of_failed_query(whole))
            report(fabric.failed_queries, line.number, whole);
    });
    for (auto& [label, unfinished] : by_label)
        unfinished.finish();
    std::ranges::sort(fabric.unreadable.first, {}, &ReportedLine::number);
    builder.finish(fabric);
    return fabric;
}

} // namespace rdma_stack::audit
