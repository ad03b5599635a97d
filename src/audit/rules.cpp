#include "audit/rules.h"

#include "audit/hosts.h"
#include "audit/names.h"
#include "audit/node_index.h"
#include "host/system/hostname.h"

#include <algorithm>

namespace rdma_stack::audit {
namespace {

Problem problem_in_text(std::string_view description, const Expectations& expected) {
    if (description.empty())
        return Problem::empty;
    if (is_factory_text(description))
        return Problem::firmware;
    // openibd writes "@ HCA-1" for the driver to fill in, which current drivers do not.
    std::string_view host = host_word(description);
    // Some sites join the host and the device with another character than a space.
    if (constexpr std::string_view local = "localhost"; host.starts_with(local))
        host = host.substr(0, host.find_first_of(":;,/_"));
    return host == "@" || is_placeholder(host, expected.placeholders) ? Problem::placeholder : Problem::none;
}

// With no GUID to go by, a second port cannot be told from a second adapter.
bool may_be_second_port(const Node& node) {
    return node.best_guid() == 0 && node.ports.first().number > 1;
}

void mark_duplicates(std::vector<Adapter>& adapters) {
    const std::hash<std::string_view> hash;
    NodeIndex first_with_text;
    first_with_text.reserve(adapters.size());
    for (NodeId index = 0; index < adapters.size(); ++index) {
        if (constexpr std::size_t ahead = 16; index + ahead < adapters.size())
            first_with_text.prefetch(hash(adapters[index + ahead].node->description));
        Adapter& adapter = adapters[index];
        if (adapter.problem != Problem::none || may_be_second_port(*adapter.node))
            continue;
        const std::string_view text = adapter.node->description;
        for (std::uint64_t key = hash(text);; ++key) {
            NodeId& first = first_with_text.entry(key);
            if (first == no_node) {
                first = index;
                break;
            }
            if (adapters[first].node->description == text) {
                adapters[first].problem = adapter.problem = Problem::duplicate;
                break;
            }
        }
    }
}

} // namespace

std::string_view to_string(Problem problem) {
    constexpr std::array names{"", "empty", "firmware", "placeholder", "duplicate", "stale"};
    return names.at(static_cast<std::size_t>(problem));
}

Verdict judge(const Fabric& fabric, const Expectations& expected) {
    Verdict verdict;
    verdict.adapters.reserve(fabric.nodes.size());
    for (const Node& node : fabric.nodes) {
        verdict.switches += node.kind == Kind::fabric_switch ? 1 : 0;
        verdict.routers += node.kind == Kind::router ? 1 : 0;
        verdict.aggregation_nodes += node.kind == Kind::aggregation_node ? 1 : 0;
        if (node.kind != Kind::adapter)
            continue;
        const auto current = expected.current.find(node.guid);
        verdict.adapters.push_back(
            {.node = &node,
             .current_description = current == expected.current.end() ? nullptr : &current->second,
             .problem = problem_in_text(node.description, expected)});
    }
    mark_duplicates(verdict.adapters);
    for (Adapter& adapter : verdict.adapters) {
        if (adapter.problem == Problem::none && adapter.current_description != nullptr)
            adapter.problem = Problem::stale;
        verdict.with_problem += adapter.problem != Problem::none ? 1 : 0;
    }
    verdict.absent_hosts = absent_hosts(expected.hosts, fabric);
    return verdict;
}

} // namespace rdma_stack::audit
