#pragma once

#include "restart/access/links.h"

namespace rdma_stack {

// Traffic control, in the network namespace that the process is in.

// Adds qdiscs, HTB's classes and filters to the attachments of these links, which are given by index.
void read_qdiscs(const std::map<int, Link*>& links);
// Those among the attachments that work without their filters. What the kernel refuses costs only itself.
void write_qdiscs(int index, const Parameters& attachments);

} // namespace rdma_stack
