#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace rdma_stack {

// libibumad skips a device with a longer name.
inline constexpr std::size_t max_device_name_size = 19;

enum class RoceMode { v1, v2 };
enum class Trust { pcp, dscp };

// What the kernel forgets when it creates a device anew. An empty member is not declared, or cannot be read.
struct DeviceSettings {
    std::optional<std::string> name;
    std::optional<RoceMode> roce_mode;
    std::optional<int> roce_tos;
    std::optional<int> traffic_class;
    std::optional<Trust> trust;
    // A bit for each lossless priority.
    std::optional<std::uint8_t> pfc;

    bool operator==(const DeviceSettings&) const = default;
};

} // namespace rdma_stack
