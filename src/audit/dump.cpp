#include "audit/dump.h"

#include "audit/formats.h"

#include <algorithm>

namespace rdma_stack::audit {
namespace {

constexpr std::size_t max_unreadable_listed = 1000;
constexpr std::size_t max_excerpt = 80;
constexpr std::size_t max_record_line = 1024;
constexpr std::string_view no_break_space = "\xc2\xa0";
constexpr std::string_view end_of_grep_colour = "\x1b[m\x1b[K";
constexpr std::string_view cut_record = "NodeRecord dump: (it has no NodeDescription)";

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

// Hands lines to the parser, repairs those that it cannot read, and reports what is beyond repair.
class DumpReader {
public:
    explicit DumpReader(Fabric& fabric) : fabric_(fabric) {}

    void read(const Line& line) {
        if (!broken_line_.empty() && continue_broken_line(line))
            return;
        give_up_on_broken_line();
        if (parse(line.text, line.number) == Outcome::unreadable) {
            broken_line_ = line.text;
            broken_number_ = line.number;
        }
    }

    void finish() {
        give_up_on_broken_line();
        if (parser_.in_node_record())
            report(record_number_, cut_record);
        parser_.finish(fabric_);
    }

private:
    Outcome parse(std::string_view text, std::size_t number) {
        const bool was_in_record = parser_.in_node_record();
        // grep colours words inside a description. Other control characters there are kept, to be shown.
        const bool coloured = text.find(end_of_grep_colour) != std::string_view::npos;
        Outcome outcome = coloured ? Outcome::noise : parser_.parse(text);
        if (outcome != Outcome::read)
            outcome = parser_.parse(without_decoration(text));
        const bool cut = parser_.take_cut_record();
        if (cut)
            report(record_number_, cut_record);
        if (cut || !was_in_record)
            record_number_ = number;
        return outcome;
    }

    bool continue_broken_line(const Line& line) {
        if (!line.after_carriage_return || broken_line_.size() + line.text.size() > max_record_line ||
            FormatParser::starts_record(line.text))
            return false;
        std::string joined = cat(broken_line_, line.text);
        if (parse(joined, broken_number_) == Outcome::read)
            joined.clear();
        else if (line.number != broken_number_)
            return false;
        broken_line_ = std::move(joined);
        return true;
    }

    void give_up_on_broken_line() {
        if (broken_line_.empty())
            return;
        report(broken_number_, std::exchange(broken_line_, {}));
        parser_.leave_record();
    }

    void report(std::size_t number, std::string_view text) {
        if (++fabric_.unreadable_count <= max_unreadable_listed)
            fabric_.unreadable.push_back({number, std::string(Cursor(text).rest().substr(0, max_excerpt))});
    }

    Fabric& fabric_;
    FormatParser parser_;
    std::string broken_line_; // unreadable so far; a stray CR may have cut it in two
    std::size_t broken_number_ = 0;
    std::size_t record_number_ = 0; // where the open saquery record began
};

} // namespace

Fabric read_dump(const Input& input) {
    Fabric fabric{.source = input.source};
    DumpReader reader(fabric);
    for_each_line(input, [&](const Line& line) { reader.read(line); });
    reader.finish();
    return fabric;
}

} // namespace rdma_stack::audit
