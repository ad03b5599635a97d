#pragma once

#include "base/text.h"

namespace rdma_stack::audit {

// One field of RFC 4180 that neither a terminal nor a spreadsheet will act on.
inline std::string csv_field(std::string_view untrusted) {
    std::string field;
    const bool quoted = untrusted.find_first_of(",;\"") != std::string_view::npos;
    bool starts_cell = true;
    for (const char c : printable(untrusted)) {
        if (starts_cell && contains(std::string_view("=+-@"), c))
            field += '\'';
        field.append(c == '"' ? 2 : 1, c);
        // Where the separator is a semicolon, a spreadsheet splits there and ignores our quotes.
        starts_cell = c == ';' || (starts_cell && (c == ' ' || c == '"'));
    }
    return quoted ? cat('"', field, '"') : field;
}

} // namespace rdma_stack::audit
