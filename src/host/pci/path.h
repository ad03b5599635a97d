#pragma once

#include "host/pci/pci.h"
#include "host/pci/topology.h"

// What lies between a PCI function and its host bridge.
namespace rdma_stack {

struct UpperLink {
    // The switch's upstream port, at the lower end of the link.
    std::string bridge;
    PcieLink now;
    // What both ends can do.
    PcieLink best;
};

// The links above the function's own that run below what both of their ends can do, the weakest first.
std::vector<UpperLink> read_degraded_upper_links(const Root& root, const PciPlace& place);

struct AcsState {
    // Each is a list of bridges. These send peer-to-peer traffic through the CPU.
    Strings redirecting;
    // These showed only the start of their configuration space, as they do to a user other than root.
    Strings hidden;
    Strings unreadable;
};

AcsState read_acs(const Root& root, const PciPlace& place);

} // namespace rdma_stack
