#pragma once

#include "base/text.h"

#include <set>

// A host list that was saved from a spreadsheet.
namespace rdma_stack::audit {

struct Heading {
    char separator = ',';
    std::size_t columns = 0;
    std::size_t host_column = 0;

    // Throws InputError if the row does not fit the heading.
    std::string_view hosts_in(std::string_view row) const;
};

// Nothing unless a cell is a word such as "host" or "hostname".
std::optional<Heading> read_heading(std::string_view line);

// Tells a table that has no heading from a list with several names on each line.
class ColumnDetector {
public:
    void add(std::string_view line);
    // Every line has as many cells, and those after the first look nothing like it.
    bool is_table() const;

private:
    std::size_t lines_ = 0;
    std::size_t columns_ = 0;
    bool regular_ = true;
    std::set<std::string> first_column_;
    std::set<std::string> other_columns_;
};

} // namespace rdma_stack::audit
