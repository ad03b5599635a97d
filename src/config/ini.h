#pragma once

#include "base/text.h"

namespace rdma_stack {

// A line of an INI file that is neither blank nor a comment.
struct IniLine {
    enum class Kind { section, setting, bad_section, bad_setting };

    Kind kind = Kind::bad_setting;
    int number = 0;
    // A section's header without its brackets, or a key in lower case and with hyphens. Of a bad line, the likely one.
    std::string name;
    // A setting's value, without quotes or comment. For a bad line, the cause.
    std::string value;
};

// The value of one of the `lists` goes on after a backslash, and in lines that are indented further and set none of the
// `keys`.
std::vector<IniLine> parse_ini(std::string_view text, const std::vector<std::string_view>& keys,
                               const std::vector<std::string_view>& lists);

std::string_view without_quotes(std::string_view word);

} // namespace rdma_stack
