#pragma once

#include "describe/describe.h"

namespace rdma_stack {

// Logs what went wrong with the devices, and returns a line for each description that was or would be written.
Strings report(const DescribeResult& result);

} // namespace rdma_stack
