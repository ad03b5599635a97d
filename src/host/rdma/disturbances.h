#pragma once

#include "host/system/uptime.h"

// When we ourselves last did something that may take a link down, so that it is not taken for a flap.
namespace rdma_stack {

// Call these before the work. They do nothing where they cannot.
void note_disturbance(const Root& root, const std::string& device);
// The same by the path of the device's function, which is empty for a software device.
void note_disturbance_of_function(const Root& root, std::string_view function);

// Also that of a virtual function's or a sub-function's parent. Zero, the time of the boot, if there was none.
Seconds read_last_disturbance(const Root& root, const std::string& device);

} // namespace rdma_stack
