#pragma once

#include "describe/formats.h"
#include "describe/rules.h"

namespace rdma_stack {

struct SurveyedDevice {
    DeviceEntry entry;
    Description description;
    bool write = false;
};

// For a device whose write has not ended. It is looked at again later.
void show_as_stalled(SurveyedDevice& device);

// With %n one new device can renumber the others, so then a pass covers all, in openibd's order.
std::vector<DeviceEntry> covered_by(const DescribeRequest& request, const Config& config,
                                    std::vector<DeviceEntry> devices);

// Reads the host name and the descriptions, and decides on each. It calls into no driver.
// What it learns and intends goes into `state`.
std::vector<SurveyedDevice> survey(const Root& root, const Config& config, const DescribeRequest& request,
                                   const std::vector<DeviceEntry>& devices, const std::vector<DeviceFormat>& formats,
                                   State& state);

} // namespace rdma_stack
