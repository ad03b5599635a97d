#include "select/selector.h"
#include "base/error.h"

#include <cstdlib>

using namespace rdma_stack;

namespace {

void require(bool condition) {
    if (!condition)
        std::abort();
}

// A message may quote the input, but only as text.
void require_printable(std::string_view message) {
    for (const std::string_view line : split(message, '\n'))
        require(printable(line) == line);
}

void check_selector(std::string_view input) {
    const Selector selector = parse_selector(input);
    // With no condition it would match every port.
    require(!selector.conditions.empty());
    require(parse_selector(selector.text).conditions.size() == selector.conditions.size());
    for (const Condition& condition : selector.conditions) {
        // Names become parts of paths.
        require(!contains(condition.text, '/') && !contains(condition.text, '\0') && condition.text != "..");
        require(condition.subnet.holds(condition.subnet.address));
        require(parse_subnet(format_subnet(condition.subnet)) == condition.subnet);
        require(parse_address(format_gid(condition.subnet.address)) == condition.subnet.address);
    }
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view input(reinterpret_cast<const char*>(data), size);
    try {
        check_selector(input);
        parse_device_selector(input);
    } catch (const InputError& error) {
        require_printable(error.what());
    }
    // A rate that is printed reads back the same.
    if (const auto gbps = parse_gbps(input))
        require(parse_gbps(format_gbps(*gbps)) == gbps);
    return 0;
}
