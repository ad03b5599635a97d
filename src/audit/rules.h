#pragma once

#include "audit/fabric.h"

#include <array>
#include <map>
#include <string_view>

namespace rdma_stack::audit {

// In the order in which they are tried.
enum class Problem : std::uint8_t { none, empty, firmware, placeholder, duplicate, stale };
inline constexpr std::array all_problems{Problem::empty, Problem::firmware, Problem::placeholder, Problem::duplicate,
                                         Problem::stale};
std::string_view to_string(Problem problem);

// By node GUID: what an adapter calls itself now, where that is not what the fabric holds.
using CurrentDescriptions = std::map<std::uint64_t, std::string>;

struct Expectations {
    std::vector<std::string> placeholders; // besides localhost
    std::vector<std::string> hosts;
    CurrentDescriptions current;
};

struct Adapter {
    const Node* node = nullptr;
    const std::string* current_description = nullptr;
    Problem problem = Problem::none;
};

// Points into the fabric and the expectations.
struct Verdict {
    std::vector<Adapter> adapters; // in the order of the input
    std::vector<std::string> absent_hosts;
    std::size_t with_problem = 0;
    std::size_t switches = 0;
    std::size_t routers = 0;
    std::size_t aggregation_nodes = 0;
};

Verdict judge(const Fabric& fabric, const Expectations& expected);

} // namespace rdma_stack::audit
