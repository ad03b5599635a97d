#pragma once

#include "base/text.h"

namespace rdma_stack {

// A line of an INI file that is neither blank nor a comment.
struct IniLine {
    enum class Kind { section, setting, bad_section, bad_setting };

    Kind kind = Kind::bad_setting;
    int number = 0;
    // A section's header without its brackets, or a key in lower case.
    std::string name;
    // A setting's value, without quotes or comment. For a bad line, the cause.
    std::string value;
};

std::vector<IniLine> parse_ini(std::string_view text);

} // namespace rdma_stack
