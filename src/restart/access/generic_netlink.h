#pragma once

#include "host/net/netlink.h"

namespace rdma_stack {

// One family of generic netlink, in the network namespace that the process is in when it is opened.
// Everything throws Error.
class GenericNetlink {
public:
    // ENOENT if the kernel has no such family.
    explicit GenericNetlink(const char* family);

    Attributes ask(uint8_t command, const Attributes& question);
    std::vector<Attributes> dump(uint8_t command);

private:
    Netlink socket_{NETLINK_GENERIC};
    std::string what_;
    uint16_t family_;
};

// An attribute does not tell its type. One of the size of a number most likely is one.
std::string attribute_text(const Attributes::Item& item);

} // namespace rdma_stack
