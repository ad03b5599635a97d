#pragma once

#include "base/root.h"

#include <map>

namespace rdma_stack {

// What a vendor asks about a card. It keeps what it has read.
class Cards {
public:
    explicit Cards(Root root) : root_(std::move(root)) {}

    // As ethtool gives it: a driver that came with the kernel has the kernel's.
    std::optional<std::string> driver_version(const std::string& device) const;
    // From the VPD, which only root can read, and slowly. A virtual function has that of its card.
    std::optional<std::string> serial_number(const std::string& device);

private:
    Root root_;
    std::map<std::string, std::string> serial_numbers_; // by PCI function
};

} // namespace rdma_stack
