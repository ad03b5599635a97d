#pragma once

#include "audit/fabric.h"

#include <span>
#include <string_view>

// Sorts adapters into hosts, and hosts into those that can be compared. All of it points into the fabric.
namespace rdma_stack::audit {

// One port of a host. The planes of an XDR port are one cable, as wide as all of them.
struct Cable {
    std::string_view rail;
    const Node* adapter = nullptr;
    NodePort port; // its peer is a switch, or no_node
};

struct Host {
    std::string_view name;
    std::vector<Cable> cables; // by rail and port
};

// The hosts of a family whose adapters have the same names. Only among them does a name mean the same card.
struct Layout {
    std::vector<std::string_view> rails; // sorted
    std::vector<Host> hosts;
};

// The hosts whose names differ only in their digits. The layout with the most hosts comes first.
using Family = std::vector<Layout>;

struct Families {
    std::vector<Family> all;
    std::size_t hosts = 0; // also those in no family, since they have one rail twice
};

Families sort_into_families(const Fabric& fabric, std::span<const Node* const> named);

// "node17-ib" gives "node#-ib".
std::string family_name(std::string_view host);

} // namespace rdma_stack::audit
