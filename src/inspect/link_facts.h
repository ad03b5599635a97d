#pragma once

#include "inspect/facts.h"

namespace rdma_stack {

// Adds the counters, the MTU and the PCIe path of the ports and devices that the findings cover.
void add_link_facts(const Root& root, Netdevs& netdevs, Facts& facts);

} // namespace rdma_stack
