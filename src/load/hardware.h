#pragma once

#include "host/rdma/devices.h"
#include "select/selector.h"

#include <map>

namespace rdma_stack {

// A driver whose RDMA half is a module of its own.
struct CoreDriver {
    std::string_view driver;
    std::string_view rdma_module;
};

struct BoundDriver {
    CoreDriver core;
    Strings pci_addresses;
};

// What decides which modules a host needs.
struct Hardware {
    std::vector<BoundDriver> drivers;
    // Of the ports of the devices, each once.
    std::vector<Protocol> protocols;
    // rdma-core's files in /etc/rdma/modules, by name without ".conf".
    std::map<std::string, Strings, std::less<>> site_lists;
    bool openibd_enabled = false;

    bool present() const { return !drivers.empty() || !protocols.empty(); }
};

// With selectors, only the devices and PCI functions that match.
Hardware read_hardware(const Root& root, std::span<const Selector> selectors);
// The same, for a caller that has chosen the devices already.
Hardware read_hardware(const Root& root, std::span<const Selector> selectors, const Strings& devices);

// Every core driver and every protocol, for an image that is to boot on any machine. openibd does not run in one.
Hardware any_hardware(const Root& root);

} // namespace rdma_stack
