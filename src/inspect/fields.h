#pragma once

#include "inspect/inventory.h"

namespace rdma_stack {

// A port that `find` matched, and what it takes to print any field of it.
struct FoundPort {
    const Root& root;
    Netdevs& netdevs;
    PortId id;
    // The first that matches the port. It says which GID, address or P_Key is meant.
    const Selector& selector;
};

struct Field {
    std::string_view name;
    bool numeric;
    // The same for all ports of a device.
    bool of_device;
    std::optional<std::string> (*read)(const FoundPort&);
};

std::vector<std::string_view> field_names();
// From a list with commas. Throws InputError.
std::vector<Field> parse_fields(std::string_view names);

} // namespace rdma_stack
