#pragma once

#include "base/text.h"

namespace rdma_stack {

// The field has 64 bytes, and not every reader copes without a final NUL.
inline constexpr std::size_t max_description_size = 63;

// What the % codes of a description's format stand for.
struct FormatFields {
    std::string_view host;
    std::string_view device;
    std::string_view pci_address;
    std::string_view guid;
    std::size_t number = 0;
};

struct Formatted {
    std::string text;
    bool shortened = false;
};

// The cause, or nothing for a good format.
std::optional<std::string> format_error(std::string_view format);
bool format_uses(std::string_view format, char code);
// Replaces %i, which only a group's format or name may hold.
std::string with_entry(std::string_view format, std::size_t entry);
// For a good format. The text is printable ASCII without a double quote, and fits.
Formatted expand_format(std::string_view format, const FormatFields& fields);

// Any name as one safe word: spaces, double quotes and unprintable bytes become underscores.
std::string as_word(std::string name);

} // namespace rdma_stack
