#include "audit/families.h"

#include "audit/names.h"
#include "base/text.h"
#include "host/system/hostname.h"

#include <unordered_map>

namespace rdma_stack::audit {
namespace {

bool are_planes(const NodePort& one, const NodePort& other) {
    return one.guid != 0 ? one.guid == other.guid : one.lid != 0 && one.lid == other.lid;
}

void add_cables(Host& host, const Node& adapter, const Fabric& fabric) {
    const std::string_view rail = rail_word(adapter.newest_description(), host.name);
    if (adapter.ports.empty())
        host.cables.push_back({rail, &adapter, {}});
    for (NodePort port : adapter.ports) {
        if (port.peer != no_node && fabric.nodes[port.peer].kind != Kind::fabric_switch)
            port.peer = no_node;
        if (host.cables.empty() || host.cables.back().adapter != &adapter ||
            !are_planes(host.cables.back().port, port)) {
            host.cables.push_back({rail, &adapter, port});
            continue;
        }
        NodePort& whole = host.cables.back().port;
        whole.number = 1;
        whole.link.width = static_cast<std::uint8_t>(whole.link.width + port.link.width);
        whole.link.lane_gbps = std::min(whole.link.lane_gbps, port.link.lane_gbps);
    }
}

std::vector<Host> sort_into_hosts(const Fabric& fabric, std::span<const Node* const> adapters) {
    std::vector<Host> hosts;
    std::unordered_map<std::string_view, std::size_t> by_name(adapters.size());
    for (const Node* adapter : adapters) {
        const std::string_view name = host_word(adapter->newest_description());
        const auto [entry, is_new] = by_name.try_emplace(name, hosts.size());
        if (is_new)
            hosts.push_back({.name = name});
        add_cables(hosts[entry->second], *adapter, fabric);
    }
    // One host may have adapters with and without its domain.
    for (Host& host : hosts) {
        const auto bare = contains(host.name, '.') ? by_name.find(short_name(host.name)) : by_name.end();
        if (bare != by_name.end())
            for (const Cable& cable : std::exchange(hosts[bare->second].cables, {}))
                host.cables.push_back(cable);
    }
    std::erase_if(hosts, [](const Host& host) { return host.cables.empty(); });
    return hosts;
}

} // namespace

std::string family_name(std::string_view host) {
    std::string name;
    for (const char c : lower(host))
        if (!is_digit(c) || !name.ends_with('#'))
            name += is_digit(c) ? '#' : c;
    return name;
}

Families sort_into_families(const Fabric& fabric, std::span<const Node* const> named) {
    Families families;
    std::unordered_map<std::string, std::size_t> family_places;
    std::unordered_map<std::string, std::size_t> layout_places;
    const auto rail_and_port = [](const Cable& cable) { return std::pair(cable.rail, cable.port.number); };
    std::vector<std::string_view> rails;
    for (Host& host : sort_into_hosts(fabric, named)) {
        ++families.hosts;
        std::ranges::sort(host.cables, {}, rail_and_port);
        // Two hosts have this name, or the last word is no rail.
        if (std::ranges::adjacent_find(host.cables, {}, rail_and_port) != host.cables.end())
            continue;
        rails.clear();
        for (const Cable& cable : host.cables)
            if (rails.empty() || rails.back() != cable.rail)
                rails.push_back(cable.rail);

        const std::string name = family_name(host.name);
        const auto [family_place, new_family] = family_places.try_emplace(name, families.all.size());
        Family& family = new_family ? families.all.emplace_back() : families.all[family_place->second];
        const auto [place, new_layout] = layout_places.try_emplace(cat(name, ' ', join(rails, " ")), family.size());
        if (new_layout)
            family.push_back({.rails = rails});
        family[place->second].hosts.push_back(std::move(host));
    }
    for (Family& family : families.all)
        std::ranges::sort(family, [](const Layout& one, const Layout& other) {
            return one.hosts.size() != other.hosts.size() ? one.hosts.size() > other.hosts.size()
                                                          : one.rails < other.rails;
        });
    return families;
}

} // namespace rdma_stack::audit
