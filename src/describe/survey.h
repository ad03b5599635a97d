#pragma once

#include "describe/rules.h"
#include "describe/workspace.h"

namespace rdma_stack {

struct SurveyedDevice {
    DeviceEntry entry;
    Description description;
    bool write = false;
    std::optional<Milliseconds> due;
};

// Reads the host name and those of `devices` that the request covers, and decides on each.
// What it learns and intends goes into the workspace's state, unsaved.
std::vector<SurveyedDevice> survey(Workspace& workspace, const Config& config, const DescribeRequest& request,
                                   std::vector<DeviceEntry> devices);

} // namespace rdma_stack
