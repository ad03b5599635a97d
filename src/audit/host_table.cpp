#include "audit/host_table.h"

#include "audit/families.h"
#include "base/error.h"

#include <array>

namespace rdma_stack::audit {
namespace {

// The surest first, for a table that has several.
constexpr auto heading_words = std::to_array<std::string_view>(
    {"hostname", "hostnames", "host", "hosts", "fqdn", "nodename", "nodelist", "node", "nodes", "name"});

std::vector<std::string_view> cells_of(std::string_view row, char separator) {
    std::vector<std::string_view> cells;
    bool quoted = false;
    for (std::size_t start = 0, end = 0; end <= row.size(); ++end) {
        if (end < row.size() && (quoted || row[end] != separator)) {
            quoted = quoted != (row[end] == '"');
            continue;
        }
        const std::string_view cell = trim(row.substr(start, end - start));
        const bool in_quotes = cell.size() > 1 && cell.starts_with('"') && cell.ends_with('"');
        cells.push_back(in_quotes ? cell.substr(1, cell.size() - 2) : cell);
        start = end + 1;
    }
    return cells;
}

} // namespace

std::string_view Heading::hosts_in(std::string_view row) const {
    const auto cells = cells_of(row, separator);
    if (cells.size() != columns)
        throw InputError(cat("the heading has ", columns, " columns, but this line has ", cells.size()));
    return cells[host_column];
}

std::optional<Heading> read_heading(std::string_view line) {
    const std::size_t first_separator = line.find_first_of(",;\t");
    const char separator = first_separator == std::string_view::npos ? '\n' : line[first_separator];
    Strings titles;
    for (const std::string_view cell : cells_of(line, separator))
        titles.push_back(lower(join(words(cell.substr(0, cell.find('#')), " _"), "")));
    for (const std::string_view word : heading_words)
        if (const auto title = std::ranges::find(titles, word); title != titles.end())
            return Heading{separator, titles.size(), static_cast<std::size_t>(title - titles.begin())};
    return std::nullopt;
}

void ColumnDetector::add(std::string_view line) {
    if (!regular_)
        return;
    const auto cells = split(line, ',');
    if (lines_++ == 0)
        columns_ = cells.size();
    regular_ = columns_ > 1 && cells.size() == columns_ && !contains(line, '[');
    for (std::size_t column = 0; column < cells.size(); ++column)
        if (const std::string_view cell = trim(cells[column]); !cell.empty())
            (column == 0 ? first_column_ : other_columns_).insert(family_name(cell));
}

bool ColumnDetector::is_table() const {
    return regular_ && lines_ > 1 && !first_column_.empty() && !other_columns_.empty() &&
           std::ranges::none_of(other_columns_, [&](const std::string& name) { return first_column_.contains(name); });
}

} // namespace rdma_stack::audit
