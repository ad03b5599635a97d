#pragma once

#include "host/pci/path.h"
#include "inspect/inventory.h"

namespace rdma_stack {

// What a draft of the configuration can say about one rail's link.
struct LinkDraft {
    std::optional<int> mtu;
    bool is_ethernet = false;
    // Whether a limit over a time on each could be checked.
    bool counts_flaps = false;
    bool counts_symbol_errors = false;
    // Nothing for a device that is not on the PCI bus.
    std::optional<AcsState> acs;
    std::vector<FoundSetting> settings;
};

LinkDraft read_link_draft(const Root& root, Netdevs& netdevs, PciTree& tree, const DeviceStatus& device,
                          const PortStatus& port);
// The lines for a group with these rails. They declare only what holds for all of them.
std::string link_draft_text(const std::vector<LinkDraft>& rails);

} // namespace rdma_stack
