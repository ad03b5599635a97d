#pragma once

#include "audit/formats.h"
#include "audit/lines.h"

namespace rdma_stack::audit {

// Reads the output of infiniband-diags, as printed or as a terminal logged it, in chunks of any size.
class DumpReader {
public:
    // The source is what messages call the input.
    explicit DumpReader(std::string source);
    DumpReader(const DumpReader&) = delete;
    DumpReader& operator=(const DumpReader&) = delete;

    void feed(std::string_view bytes);
    Fabric finish();

private:
    void read(const Line& line);
    Outcome parse(std::string_view text, std::size_t number);
    bool continue_broken_line(const Line& line);
    void give_up_on_broken_line();
    void report(std::size_t number, std::string_view text);

    LineSplitter lines_;
    FormatParser parser_;
    bool seen_escape_ = false;
    std::string broken_line_; // unreadable so far; a stray CR may have cut it in two
    std::size_t broken_number_ = 0;
    std::size_t record_number_ = 0; // where the open saquery record began
    std::size_t unreadable_count_ = 0;
    std::vector<UnreadableLine> unreadable_;
};

} // namespace rdma_stack::audit
