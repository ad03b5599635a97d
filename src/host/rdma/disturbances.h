#pragma once

#include "host/system/uptime.h"

// When we ourselves last did something that may take a link down, so that it is not taken for a flap.
namespace rdma_stack {

// Call these before the work. They do nothing where they cannot.
void note_disturbance(const Root& root, const std::string& device);
void note_disturbance_of_all(const Root& root);

// Also that of a virtual function's parent. Zero, the time of the boot, if there was none.
Seconds read_last_disturbance(const Root& root, const std::string& device);

} // namespace rdma_stack
