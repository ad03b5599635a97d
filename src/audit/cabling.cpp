#include "audit/cabling.h"

#include "base/text.h"
#include "host/rdma/devices.h"

#include <array>
#include <functional>
#include <map>
#include <set>

namespace rdma_stack::audit {
namespace {

// Fewer than this that agree prove nothing.
constexpr std::size_t quorum = 3;
// Keeps the cost linear where nearly every host has names of its own.
constexpr std::size_t max_layouts_searched = 64;

using Tally = std::map<std::size_t, std::size_t>;

// How many adapters most hosts have, or 0. Those with fewer than `own` may be a smaller model, and have no say.
std::size_t usual_size(const Tally& hosts_by_size, std::size_t own) {
    std::size_t voters = 0;
    for (const auto& [size, hosts] : hosts_by_size)
        voters += size >= own ? hosts : 0;
    for (const auto& [size, hosts] : hosts_by_size)
        if (size >= own && hosts >= quorum && 2 * hosts > voters)
            return size;
    return 0;
}

Link slowest_link(const Host& host) {
    Link slowest = host.cables.front().port.link;
    for (const Cable& cable : host.cables)
        if (is_slower(cable.port.link, slowest))
            slowest = cable.port.link;
    return slowest;
}

class LinkPoll {
public:
    void add(Link link) {
        if (link.width != 0)
            ++votes_[{link.gbps(), link.width}];
    }

    // The best link that most of them reach. It has no width if there are too few.
    Link usual() const {
        std::size_t total = 0;
        for (const auto& [link, votes] : votes_)
            total += votes;
        std::size_t as_good = 0;
        for (const auto& [link, votes] : votes_) {
            const auto [gbps, width] = link;
            as_good += votes;
            if (as_good >= quorum && 2 * as_good > total)
                return {width, static_cast<std::uint8_t>(gbps / width)};
        }
        return {};
    }

private:
    std::map<std::pair<int, std::uint8_t>, std::size_t, std::greater<>> votes_; // the fastest first
};

// The leaves on which three in four of the layout's cables are of one rail.
std::map<NodeId, std::string_view> rails_of_leaves(const Layout& layout) {
    std::map<NodeId, std::map<std::string_view, std::size_t>> votes;
    for (const Host& host : layout.hosts)
        for (const Cable& cable : host.cables)
            if (cable.port.peer != no_node)
                ++votes[cable.port.peer][cable.rail];
    std::map<NodeId, std::string_view> served;
    for (const auto& [leaf, rails] : votes) {
        std::size_t total = 0;
        for (const auto& [rail, cables] : rails)
            total += cables;
        for (const auto& [rail, cables] : rails)
            if (cables >= quorum && 4 * cables >= 3 * total)
                served.emplace(leaf, rail);
    }
    return served;
}

struct SlowLink {
    const Host* host;
    const Cable* cable;
    Link usual;
};

class Inspection {
public:
    Inspection(const Fabric& fabric, bool some_badly_named, Cabling& result)
        : fabric_(fabric), some_badly_named_(some_badly_named), result_(result) {
        for (const Node& node : fabric.nodes) {
            if (node.kind == Kind::fabric_switch)
                ++switches_called_[node.description];
            for (const NodePort& port : node.ports)
                if (node.kind == Kind::adapter && port.link.width == 2 && port.peer != no_node &&
                    ++halves_in_socket_[socket_of(port)] == 2)
                    leaves_with_splits_.insert(port.peer);
        }
        for (const Node& node : fabric.nodes)
            for (const NodePort& port : node.ports)
                if (port.link.width > 2)
                    halves_in_socket_.erase(socket_of(port));
    }

    void inspect(const Family& family) {
        Tally hosts_by_size;
        std::map<std::size_t, LinkPoll> slowest_by_size;
        for (const Layout& layout : family) {
            hosts_by_size[layout.rails.size()] += layout.hosts.size();
            LinkPoll& slowest = slowest_by_size[layout.rails.size()];
            for (const Host& host : layout.hosts)
                slowest.add(slowest_link(host));
        }
        std::vector<SlowLink> slow;
        for (const Layout& layout : family) {
            const std::size_t size = layout.rails.size();
            const std::size_t usual = usual_size(hosts_by_size, size);
            const std::size_t hosts = layout.hosts.size();
            const bool is_half_model = 2 * size == usual && hosts >= quorum && 4 * hosts >= hosts_by_size[usual];
            if (is_half_model)
                result_.notes.push_back(cat(hosts, " hosts such as ", printable(layout.hosts[0].name), " have ", size,
                                            " of ", usual, " adapters; so many are taken for another model"));
            const bool complete = size >= usual || 2 * size < usual || is_half_model;
            if (complete) {
                result_.rails_compared += hosts_by_size[size] >= quorum ? hosts : 0;
                find_swaps(layout);
            } else {
                find_missing_rails(family, layout, usual);
            }
            find_slow_links(layout, complete, slowest_by_size[complete ? size : usual].usual(), slow);
        }
        report_slow_links(family, slow);
    }

private:
    // A switch numbers the two halves of a split socket 2n-1 and 2n.
    static std::pair<NodeId, int> socket_of(const NodePort& port) { return {port.peer, (port.peer_port + 1) / 2}; }

    // "mlx5_4 (leaf03 port 9)"
    std::string describe(const Cable& cable) const {
        const std::string_view rail = cable.rail.empty() ? "the adapter" : cable.rail;
        if (cable.port.peer == no_node)
            return cat(rail);
        const Node& leaf = fabric_.nodes[cable.port.peer];
        // Unmanaged switches all have the factory's text.
        const bool unique = !leaf.description.empty() && switches_called_.at(leaf.description) == 1;
        return cat(rail, " (", unique || leaf.guid == 0 ? leaf.description : cat("switch ", format_guid(leaf.guid)),
                   " port ", int{cable.port.peer_port}, ')');
    }

    void find_missing_rails(const Family& family, const Layout& layout, std::size_t usual) {
        const auto searched = std::span(family).first(std::min(family.size(), max_layouts_searched));
        const auto whole = std::ranges::find_if(searched, [&](const Layout& other) {
            return other.rails.size() == usual && std::ranges::includes(other.rails, layout.rails);
        });
        if (whole == searched.end())
            return;
        result_.rails_compared += layout.hosts.size();
        for (const std::string_view rail : whole->rails) {
            if (std::ranges::binary_search(layout.rails, rail))
                continue;
            const std::string message =
                cat("check the cable and the card of ", rail, ": the fabric shows only ", layout.rails.size(), " of ",
                    usual, " adapters", some_badly_named_ ? "; it may be one of the badly named ones" : "");
            for (const Host& host : layout.hosts)
                result_.problems.push_back({Miscabling::rail_missing, host.name, {.rail = rail}, message});
        }
    }

    void find_swaps(const Layout& layout) {
        const auto served = rails_of_leaves(layout);
        for (const Host& host : layout.hosts) {
            // By the cable's own rail, and that of its leaf.
            std::multimap<std::pair<std::string_view, std::string_view>, const Cable*> misplaced;
            std::size_t judged = 0;
            for (const Cable& cable : host.cables) {
                const auto leaf = served.find(cable.port.peer);
                if (leaf == served.end())
                    continue;
                ++judged;
                if (leaf->second != cable.rail)
                    misplaced.emplace(std::pair(cable.rail, leaf->second), &cable);
            }
            result_.leaves_compared += judged == host.cables.size() ? 1 : 0;
            while (!misplaced.empty()) {
                const auto first = misplaced.extract(misplaced.begin());
                const auto [rail, leaf_rail] = first.key();
                const auto partner = misplaced.extract({leaf_rail, rail});
                const Cable& cable = *first.mapped();
                const std::string message =
                    partner ? cat("swap the cables of ", describe(cable), " and ", describe(*partner.mapped()))
                            : cat("move the cable of ", describe(cable), " to a leaf of its rail: that leaf serves ",
                                  leaf_rail);
                result_.problems.push_back({Miscabling::rail_swapped, host.name, cable, message});
                if (partner)
                    result_.problems.push_back({Miscabling::rail_swapped, host.name, *partner.mapped(), message});
            }
        }
    }

    // Where a name may mean another card than on other hosts, a link need only match their `slowest`.
    void find_slow_links(const Layout& layout, bool complete, Link slowest, std::vector<SlowLink>& slow) {
        std::map<std::pair<std::string_view, std::uint8_t>, LinkPoll> polls;
        for (const Host& host : layout.hosts)
            for (const Cable& cable : host.cables)
                if (complete && cable.port.link.width != 0)
                    polls[{cable.rail, cable.port.number}].add(cable.port.link);
        for (const Host& host : layout.hosts) {
            std::size_t judged = 0;
            for (const Cable& cable : host.cables) {
                if (cable.port.link.width == 0)
                    continue;
                Link usual = polls[{cable.rail, cable.port.number}].usual();
                if (usual.width == 0 && host.cables.size() == layout.rails.size())
                    usual = slowest;
                if (usual.width == 0)
                    continue;
                ++judged;
                if (is_slower(cable.port.link, usual))
                    slow.push_back({&host, &cable, usual});
            }
            result_.links_compared += judged == host.cables.size() ? 1 : 0;
        }
    }

    bool is_split_cable(const SlowLink& slow) const {
        const NodePort& port = slow.cable->port;
        // The other half may be unused, or its host off.
        return port.link == Link{2, slow.usual.lane_gbps} && halves_in_socket_.contains(socket_of(port)) &&
               leaves_with_splits_.contains(port.peer);
    }

    void report_slow_links(const Family& family, const std::vector<SlowLink>& slow) {
        if (slow.empty())
            return;
        Tally cables_on_leaf;
        for (const Layout& layout : family)
            for (const Host& host : layout.hosts)
                for (const Cable& cable : host.cables)
                    ++cables_on_leaf[cable.port.peer];
        std::map<std::pair<NodeId, int>, std::size_t> as_slow_on_leaf;
        for (const auto& [host, cable, usual] : slow)
            ++as_slow_on_leaf[{cable->port.peer, cable->port.link.gbps()}];

        for (const SlowLink& found : slow) {
            const NodePort& port = found.cable->port;
            const std::size_t alike = as_slow_on_leaf[{port.peer, port.link.gbps()}];
            // An older rack, or one with split cables.
            const bool by_design = port.peer != no_node && alike >= quorum && 2 * alike > cables_on_leaf[port.peer] &&
                                   !port.link.is_last_resort();
            if (!by_design && !is_split_cable(found))
                result_.problems.push_back(
                    {Miscabling::link_slow, found.host->name, *found.cable,
                     cat("reseat or replace the cable of ", describe(*found.cable), ": it runs at ",
                         to_string(port.link), ", and most at ", to_string(found.usual))});
        }
    }

    const Fabric& fabric_;
    bool some_badly_named_;
    Cabling& result_;
    std::map<std::string_view, std::size_t> switches_called_;
    std::map<std::pair<NodeId, int>, std::size_t> halves_in_socket_; // of those that have no wider link
    std::set<NodeId> leaves_with_splits_;
};

Strings notes_on(const Fabric& fabric, const Cabling& cabling) {
    const auto no_port_has = [&](const auto& fact) {
        return std::ranges::none_of(fabric.nodes, [&](const Node& node) {
            return node.kind == Kind::adapter && std::ranges::any_of(node.ports, fact);
        });
    };
    Strings notes = cabling.notes;
    if (no_port_has([](const NodePort& port) { return port.peer != no_node; }))
        notes.emplace_back("swapped cables cannot be found: the input has no switch ports; ibnetdiscover shows them");
    if (no_port_has([](const NodePort& port) { return port.link.gbps() != 0; }))
        notes.emplace_back("slow links cannot be found: the input has no link speeds; ibnetdiscover shows them");
    if (cabling.rails_compared == 0)
        notes.push_back(cat("too few hosts to compare: it takes ", quorum,
                            " that have as many adapters, and names that differ only in their digits"));
    return notes;
}

} // namespace

std::string_view to_string(Miscabling problem) {
    constexpr std::array names{"rail-missing", "rail-swapped", "link-slow"};
    return names.at(static_cast<std::size_t>(problem));
}

Cabling judge_cabling(const Fabric& fabric, std::span<const Node* const> named, bool some_badly_named) {
    const Families families = sort_into_families(fabric, named);
    Cabling cabling{.hosts = families.hosts};
    Inspection inspection(fabric, some_badly_named, cabling);
    for (const Family& family : families.all)
        inspection.inspect(family);
    std::ranges::sort(cabling.problems, [](const CablingProblem& one, const CablingProblem& other) {
        if (one.host != other.host)
            return natural_less(one.host, other.host);
        if (one.problem != other.problem)
            return one.problem < other.problem;
        return one.message != other.message ? natural_less(one.message, other.message)
                                            : natural_less(one.cable.rail, other.cable.rail);
    });
    cabling.notes = notes_on(fabric, cabling);
    return cabling;
}

} // namespace rdma_stack::audit
