#pragma once

#include "base/root.h"

namespace rdma_stack {

// A device that another network namespace has to itself. Its hardware still shows here, to every user.
struct HiddenDevice {
    std::string name;
    std::string pci_address;
    std::string driver;
};

std::vector<HiddenDevice> read_hidden_devices(const Root& root);

// "exclusive" if each device belongs to one network namespace, else "shared". Nothing without ib_core.
std::optional<std::string> read_namespace_mode(const Root& root);

} // namespace rdma_stack
