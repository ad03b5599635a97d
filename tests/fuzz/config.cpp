#include "config/config.h"
#include "config/format.h"

#include <cstdlib>

using namespace rdma_stack;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    Config config;
    parse_config({reinterpret_cast<const char*>(data), size}, "fuzz.conf", config);
    // Whatever the file holds, the format that is left must be usable.
    if (format_error(config.format.value))
        std::abort();
    return 0;
}
