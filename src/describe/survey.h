#pragma once

#include "describe/rules.h"

namespace rdma_stack {

struct SurveyedDevice {
    DeviceEntry entry;
    Description description;
    bool write = false;
    std::optional<Milliseconds> due;
};

// For a device whose write has not ended. It is looked at again later.
void show_as_stalled(SurveyedDevice& device);

// Reads the host name and those of `devices` that the request covers, and decides on each.
// What it learns and intends goes into `state`.
std::vector<SurveyedDevice> survey(const Root& root, const Config& config, const DescribeRequest& request,
                                   std::vector<DeviceEntry> devices, State& state);

} // namespace rdma_stack
