#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace rdma_stack::audit {

struct Input {
    std::string source; // what messages call it
    std::string bytes;
};

// Throws InputError past the limit.
void check_input_size(std::string_view source, std::size_t bytes);

// A file that the user named, never under --root, or stdin for "-". Throws InputError.
// All is read before any is parsed, so that endless input meets the limit at once.
Input read_input(const std::string& path);

struct Line {
    std::string_view text;
    std::size_t number = 0;
    bool after_carriage_return = false; // so it may be the rest of the line before
};

// Cuts UTF-8 or UTF-16 at LF and CR. Empty lines are counted and not passed on.
// Throws InputError on compressed input, or a line past the limit.
void for_each_line(const Input& input, const std::function<void(const Line&)>& on_line);

} // namespace rdma_stack::audit
