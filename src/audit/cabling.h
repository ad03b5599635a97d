#pragma once

#include "audit/families.h"

namespace rdma_stack::audit {

enum class Miscabling : std::uint8_t { rail_missing, rail_swapped, link_slow };
std::string_view to_string(Miscabling problem);

struct CablingProblem {
    Miscabling problem;
    std::string_view host;
    Cable cable;         // only its rail, if that is missing
    std::string message; // the two ends of a swap have the same
};

// Points into the fabric.
struct Cabling {
    std::vector<CablingProblem> problems; // by host
    std::size_t hosts = 0;
    // How many hosts had enough others like them, for each kind of problem.
    std::size_t rails_compared = 0;
    std::size_t leaves_compared = 0;
    std::size_t links_compared = 0;
    std::vector<std::string> notes; // what could not be judged at all
};

// Compares each host with the others of its family. `named` are the adapters whose text has a real host name.
Cabling judge_cabling(const Fabric& fabric, std::span<const Node* const> named, bool some_badly_named);

} // namespace rdma_stack::audit
