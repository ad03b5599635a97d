#include "config/names.h"

#include "config/format.h"
#include "config/groups.h"

namespace rdma_stack {
namespace {

// UCX keeps this much of a name, and then finds no such device.
constexpr std::size_t longest_name_for_ucx = 15;

std::size_t count_entries(const Config& config, const DeviceSection& section) {
    if (!section.group)
        return 1;
    const Group& own = config.group_sections[*section.group];
    const Group* merged = find_group(config, own.name);
    const auto& ports = merged != nullptr && is_for_this_machine(own, config) ? merged->ports : own.ports;
    return ports ? ports->value.size() : 1;
}

} // namespace

std::vector<Setting<std::string>> declared_names(const Config& config) {
    std::vector<Setting<std::string>> names;
    for (const DeviceSection& section : config.devices)
        for (std::size_t entry = 0; section.settings.name && entry < count_entries(config, section); ++entry)
            names.push_back({with_entry(*section.settings.name, entry), section.origins.at("name")});
    for (const SoftDevice& soft : config.soft_devices)
        names.push_back({soft.name, soft.origin});
    return names;
}

Strings long_name_warnings(const Config& config) {
    Strings warnings;
    std::string warned;
    for (const auto& [name, origin] : declared_names(config))
        if (name.size() > longest_name_for_ucx && std::exchange(warned, origin) != origin)
            warnings.push_back(cat(origin, ": the name ", name, " has more than ", longest_name_for_ucx,
                                   " characters, so UCX cannot open the device"));
    return warnings;
}

} // namespace rdma_stack
