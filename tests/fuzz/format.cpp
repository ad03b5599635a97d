#include "config/format.h"
#include "describe/state.h"

#include <cstdlib>

using namespace rdma_stack;

// The input is a format, a host name and a device name, a line each. It also serves as a state file's body.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view input(reinterpret_cast<const char*>(data), size);
    if (const auto lines = split(input, '\n'); lines.size() >= 3 && !format_error(lines[0])) {
        const std::string text = expand_format(lines[0], {lines[1], lines[2], "0000:3b:00.0", "0x1", size}).text;
        if (text.size() > max_description_size || printable(text) != text || contains(text, '"'))
            std::abort();
    }
    if (const auto state = parse_state(cat("rdma-stack descriptions 1\n", input))) {
        const auto again = parse_state(format_state(*state));
        if (!again || again->records != state->records || again->names != state->names)
            std::abort();
    }
    return 0;
}
