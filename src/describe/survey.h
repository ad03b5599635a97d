#pragma once

#include "describe/rules.h"

namespace rdma_stack {

struct SurveyedDevice {
    DeviceEntry entry;
    Description description;
    Decision decision;
};

// Reads the host name and the selected devices, and decides on each. What it learns goes into `state`, unsaved.
std::vector<SurveyedDevice> survey(NodeDescriptions& files, const Config& config, const DescribeRequest& request,
                                   StateFile& state);

} // namespace rdma_stack
