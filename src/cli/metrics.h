#pragma once

#include "inspect/findings.h"

namespace rdma_stack {

// In Prometheus's text format.
std::string format_metrics(const Facts& facts, const std::vector<Finding>& findings);

} // namespace rdma_stack
