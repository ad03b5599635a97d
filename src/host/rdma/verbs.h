#pragma once

#include "base/root.h"

#include <map>

namespace rdma_stack {

// In bytes.
struct PortMtu {
    std::optional<int> active;
    std::optional<int> most;
};

// What libibverbs knows and sysfs does not.
struct VerbsView {
    enum class Access { unknown, no_library, listed };

    Access access = Access::unknown;
    // The devices that have a provider. Those that were asked for and could be opened have their ports, by number.
    std::map<std::string, std::map<int, PortMtu>> devices;
};

// Unknown under --root. While ib_uverbs is not loaded the list is empty, unasked: libibverbs would load it.
VerbsView read_verbs(const Root& root, const Strings& devices_to_open);

} // namespace rdma_stack
