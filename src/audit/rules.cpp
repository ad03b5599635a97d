#include "audit/rules.h"

#include "audit/hosts.h"
#include "audit/names.h"
#include "host/system/hostname.h"

#include <unordered_map>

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
    return node.best_guid() == 0 && node.first_port().number > 1;
}

void mark_duplicates(std::vector<Adapter>& adapters) {
    std::unordered_map<std::string_view, Adapter*> first_with_text(adapters.size());
    for (Adapter& adapter : adapters) {
        if (adapter.problem != Problem::none || may_be_second_port(*adapter.node))
            continue;
        if (const auto [first, is_new] = first_with_text.emplace(adapter.node->description, &adapter); !is_new)
            first->second->problem = adapter.problem = Problem::duplicate;
    }
}

bool is_unexpected(const std::string& description, const Expectations& expected) {
    const auto fits = [&](const std::string& glob) { return glob_matches(glob, description); };
    return !expected.globs.empty() && std::ranges::none_of(expected.globs, fits);
}

// Goes by what an adapter says now, even if the manager is behind.
Cabling cabling_of(const Fabric& fabric, const std::vector<Adapter>& adapters, const Expectations& expected) {
    std::vector<const Node*> named;
    bool some_badly_named = false;
    for (const auto& [node, judged] : adapters) {
        const Problem problem =
            node->current_description ? problem_in_text(*node->current_description, expected) : judged;
        if (problem != Problem::empty && problem != Problem::firmware && problem != Problem::placeholder)
            named.push_back(node);
        some_badly_named = some_badly_named || problem != Problem::none;
    }
    return judge_cabling(fabric, named, some_badly_named);
}

} // namespace

std::string_view to_string(Problem problem) {
    constexpr std::array names{"", "empty", "firmware", "placeholder", "duplicate", "stale", "unexpected"};
    return names.at(static_cast<std::size_t>(problem));
}

Verdict judge(const Fabric& fabric, const Expectations& expected) {
    Verdict verdict;
    for (const Node& node : fabric.nodes) {
        verdict.switches += node.kind == Kind::fabric_switch ? 1 : 0;
        verdict.routers += node.kind == Kind::router ? 1 : 0;
        verdict.aggregation_nodes += node.kind == Kind::aggregation_node ? 1 : 0;
        if (node.kind == Kind::adapter)
            verdict.adapters.push_back({&node, problem_in_text(node.description, expected)});
    }
    mark_duplicates(verdict.adapters);
    for (Adapter& adapter : verdict.adapters) {
        if (adapter.problem == Problem::none && adapter.node->current_description)
            adapter.problem = Problem::stale;
        if (adapter.problem == Problem::none && is_unexpected(adapter.node->description, expected))
            adapter.problem = Problem::unexpected;
        verdict.with_problem += adapter.problem != Problem::none ? 1 : 0;
    }
    verdict.absent_hosts = absent_hosts(expected.hosts, fabric);
    verdict.clean = verdict.with_problem == 0 && verdict.absent_hosts.empty() && fabric.unreadable.count == 0 &&
                    fabric.failed_queries.count == 0 && !fabric.manager_failed;
    if (expected.cabling) {
        verdict.cabling = cabling_of(fabric, verdict.adapters, expected);
        verdict.clean = verdict.clean && verdict.cabling->problems.empty() && !fabric.walk_failed;
    }
    return verdict;
}

} // namespace rdma_stack::audit
