#pragma once

#include "base/json.h"
#include "base/text.h"

#include <functional>

namespace rdma_stack {

// To stdout, as it is: pass untrusted text through printable() or quote() first.
void print(std::string_view text);
void print_line(const auto&... parts) {
    print(cat(parts..., '\n'));
}
// Whether everything so far reached stdout.
bool flush_output();

enum class Colour { none, bold, red, yellow, green };
// Plain unless stdout is a terminal and NO_COLOR is unset.
std::string coloured(Colour colour, std::string_view text);

struct Cell {
    Cell(std::string content, Colour shade = Colour::none) : text(std::move(content)), colour(shade) {}
    Cell(const char* content, Colour shade = Colour::none) : text(content), colour(shade) {}

    std::string text;
    Colour colour;
};
using Row = std::vector<Cell>;
// Aligns the columns, and escapes every cell.
void print_table(const std::vector<Row>& rows);

// An object with "version": 1, to set more members on.
Json json_result();
void print_json(const Json& result);
// The result plus an array that is built and printed a row at a time, for when it is too large to hold.
void print_json_rows(const Json& result, const char* key, std::size_t count,
                     const std::function<Json(std::size_t)>& row);

} // namespace rdma_stack
