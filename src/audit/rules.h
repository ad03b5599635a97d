#pragma once

#include "audit/cabling.h"

#include <array>
#include <string_view>

namespace rdma_stack::audit {

// In the order in which they are tried.
enum class Problem : std::uint8_t { none, empty, firmware, placeholder, duplicate, stale, unexpected };
inline constexpr std::array all_problems{Problem::empty,     Problem::firmware, Problem::placeholder,
                                         Problem::duplicate, Problem::stale,    Problem::unexpected};
std::string_view to_string(Problem problem);

struct Expectations {
    std::vector<std::string> placeholders; // besides localhost
    std::vector<std::string> hosts;
    std::vector<std::string> globs; // each description should fit one, if there are any
    bool cabling = false;
};

struct Adapter {
    const Node* node = nullptr;
    Problem problem = Problem::none;
};

// Points into the fabric.
struct Verdict {
    std::vector<Adapter> adapters; // in the order of the input
    std::vector<std::string> absent_hosts;
    std::optional<Cabling> cabling;
    std::size_t with_problem = 0;
    std::size_t switches = 0;
    std::size_t routers = 0;
    std::size_t aggregation_nodes = 0;
    bool clean = false; // nothing is wrong, and nothing may have been missed
};

Verdict judge(const Fabric& fabric, const Expectations& expected);

} // namespace rdma_stack::audit
