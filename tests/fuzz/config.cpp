#include "config/config.h"
#include "config/format.h"

#include <cstdlib>

using namespace rdma_stack;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    Config config;
    parse_config({reinterpret_cast<const char*>(data), size}, "fuzz.conf", config);
    config.machine = "DGXH100";
    resolve_config(config);
    for (const Group& group : config.groups)
        if (group.broken || !group.ports || group.ports->value.empty())
            std::abort();
    for (const DeviceSection& section : config.devices) {
        const std::string name = with_entry(section.settings.name.value_or("none"), 0);
        if (name.empty() || name.size() > 19 || contains(name, '/') || contains(name, '%') ||
            (section.format && format_error(with_entry(section.format->value, 0))))
            std::abort();
    }
    for (const std::string& error : config.errors)
        if (printable(error) != error)
            std::abort();
    // Whatever the file holds, the format that is left must be usable.
    if (format_error(config.format.value))
        std::abort();
    return 0;
}
