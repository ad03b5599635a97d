#pragma once

#include "config/config.h"
#include "describe/state.h"

namespace rdma_stack {

// What the configuration says about one device's description.
struct DeviceFormat {
    std::string format;
    bool manage = true;
    // Its driver does not answer, so nothing is known.
    bool stuck = false;
};

// One for each device. It may call into drivers.
std::vector<DeviceFormat> read_formats(const Root& root, const Config& config, const std::vector<DeviceEntry>& devices);
// The same for a pass, which asks a child where a driver may be called. Throws Error.
std::vector<DeviceFormat> ask_for_formats(const Root& root, const Config& config,
                                          const std::vector<DeviceEntry>& devices, const Records& records,
                                          Milliseconds patience);

} // namespace rdma_stack
