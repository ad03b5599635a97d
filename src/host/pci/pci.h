#pragma once

#include "base/root.h"

namespace rdma_stack {

struct PcieLink {
    int lanes = 0;
    // GT/s on each lane.
    double speed = 0;

    // What is left for data after the line code, in Gb/s.
    double gbps() const { return lanes * speed * (speed <= 5 ? 0.8 : 128.0 / 130); }
};

struct PcieStatus {
    PcieLink now;
    PcieLink card;
    // What the other end can do.
    std::optional<PcieLink> slot;
};

struct PciFunction {
    std::string address;
    std::optional<std::string> driver;
    // By its PCI class it is an InfiniBand or Omni-Path adapter, and so of no use without an RDMA device.
    bool fabric_adapter = false;
    bool virtual_function = false;
};

// function_path("0000:3b:00.0", "vendor")
std::string function_path(std::string_view address, std::string_view file);
// "x16 at 32 GT/s", without a part that is zero.
std::string format_pcie(const PcieLink& link);
// Takes the function's directory in sysfs. A virtual function has its physical function's link, which is hidden from a
// virtual machine.
std::optional<PcieStatus> read_pcie_status(const Root& root, const std::string& function);
// These give addresses, in natural order.
Strings list_pci_functions(const Root& root);
Strings functions_bound_to(const Root& root, std::string_view driver);
PciFunction read_pci_function(const Root& root, const std::string& address);

} // namespace rdma_stack
