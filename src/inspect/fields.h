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

// From a list with commas. Throws InputError.
std::vector<Field> parse_fields(std::string_view names);

// The GID that a job should use: one that the selector names, RoCE v2 before v1, IPv4 before IPv6 before link-local.
// For an IP address on RoCE, only the v2 GID of that address will do.
std::optional<GidEntry> choose_gid(const std::vector<GidEntry>& gids, const Selector& selector);
// The slot of a partition, as a full member if possible.
std::optional<PkeyEntry> choose_pkey(const std::vector<PkeyEntry>& pkeys, std::uint16_t wanted);

} // namespace rdma_stack
