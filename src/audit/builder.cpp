#include "audit/builder.h"

#include "audit/names.h"
#include "base/error.h"
#include "base/text.h"

#include <algorithm>
#include <array>
#include <map>

namespace rdma_stack::audit {
namespace {

constexpr std::size_t max_nodes = 2'000'000;
constexpr unsigned max_adapter_ports = 4;
constexpr std::uint32_t own_record_rank = 1U << 31U;
// The owner of a far end that may be any of several nodes.
constexpr NodeId several = no_node - 1;

NodeId look_up(const auto& index, const auto& key) {
    const auto found = index.find(key);
    return found == index.end() ? no_node : found->second;
}

std::vector<NodeId> in_input_order(const auto& index) {
    std::vector<NodeId> ids;
    ids.reserve(index.size());
    for (const auto& [key, id] : index)
        ids.push_back(id);
    std::ranges::sort(ids);
    return ids;
}

std::string lid_key(std::uint16_t lid, std::string_view description) {
    return cat(lid, ' ', description);
}

// Adds the port, or what is new about it.
void update_port(Node& node, const NodePort& seen) {
    auto port = std::ranges::lower_bound(node.ports, seen.number, {}, &NodePort::number);
    if (port == node.ports.end() || port->number != seen.number)
        port = node.ports.insert(port, seen);
    if (seen.guid != 0)
        port->guid = seen.guid;
    if (seen.lid != 0)
        port->lid = seen.lid;
    if (seen.link.width != 0)
        port->link = seen.link;
    if (seen.peer != no_node) {
        port->peer = seen.peer;
        port->peer_port = seen.peer_port;
    }
}

// A switch shows one GUID or LID on several ports. So does a multi-plane adapter, with a narrow port for each plane.
Kind guess_kind(const Node& node) {
    const bool like_planes = std::ranges::all_of(node.ports, [](const NodePort& port) { return port.link.narrow(); });
    if (!node.ports.empty() &&
        (node.ports.back().number > max_adapter_ports || (node.ports.size() > 1 && !like_planes)))
        return Kind::fabric_switch;
    return kind_from_description(node.description);
}

bool has_room_for(const Node& node, const NodePort& port) {
    return std::ranges::none_of(node.ports, [&](const NodePort& other) {
        return other.number == port.number && other.guid != 0 && other.guid != port.guid;
    });
}

} // namespace

NodeId FabricBuilder::create() {
    if (nodes_.size() == max_nodes)
        throw InputError(cat("the input names more than ", max_nodes, " nodes; audit one subnet at a time"));
    nodes_.emplace_back();
    return merged_into_.emplace_back(static_cast<NodeId>(nodes_.size() - 1));
}

NodeId FabricBuilder::add(const Mention& mention, bool own_record) {
    const bool port_is_node = mention.kind == Kind::fabric_switch && mention.node_guid == 0;
    const std::uint64_t node_guid = port_is_node ? mention.port_guid : mention.node_guid;
    const auto find_or_create = [this](auto& index, const auto& key) {
        NodeId& entry = index.try_emplace(key, no_node).first->second;
        return entry != no_node ? entry : entry = create();
    };

    NodeId id = no_node;
    if (node_guid != 0)
        id = find_or_create(by_node_guid_, node_guid);
    else if (mention.port_guid != 0)
        id = find_or_create(by_port_guid_, mention.port_guid);
    else if (own_record)
        id = create();
    else
        id = find_or_create(by_lid_, lid_key(mention.lid, mention.description.value_or("")));

    Node& node = nodes_[id];
    node.guid = node_guid;
    if (mention.kind != Kind::unknown)
        node.kind = mention.kind;
    // In a log with two runs, the later one holds.
    const std::uint32_t rank = ++mentions_ | (own_record ? own_record_rank : 0);
    if (mention.description && rank > node.description_rank) {
        node.description = *mention.description;
        node.description_rank = rank;
    }
    return id;
}

void FabricBuilder::add_port(NodeId node, const Mention& end, NodeId peer, std::uint8_t peer_port) {
    NodePort port{.guid = end.port_guid,
                  .peer = peer,
                  .lid = end.lid,
                  .number = end.port,
                  .peer_port = peer_port,
                  .link = end.link};
    if (nodes_[node].kind == Kind::fabric_switch)
        port = {.lid = end.lid}; // all that join_by_lid() needs of a switch
    if (port.number != 0 || port.guid != 0 || port.lid != 0)
        update_port(nodes_[node], port);
}

// Shortens the chain as it goes: the input can make one of any length.
NodeId FabricBuilder::resolve(NodeId id) {
    for (; id != no_node && merged_into_[id] != id; id = merged_into_[id])
        merged_into_[id] = merged_into_[merged_into_[id]];
    return id;
}

void FabricBuilder::merge(NodeId from, NodeId into) {
    Node& source = nodes_[from];
    Node& target = nodes_[into];
    if (source.description_rank > target.description_rank) {
        target.description = source.description;
        target.description_rank = source.description_rank;
    }
    for (const NodePort& port : source.ports)
        update_port(target, port);
    source.kind = Kind::repeat;
    merged_into_[from] = into;
}

// Vendors number an adapter's port GUIDs from its node GUID: in steps of 1, from it or from the next, or in steps of 8.
// With the same text as well, that tells two ports of one adapter from two adapters.
NodeId FabricBuilder::owner_of(const Node& node, const ByGuid& known_ports) {
    const NodePort port = node.first_port();
    for (const NodeId id : {look_up(known_ports, port.guid), look_up(by_node_guid_, port.guid)})
        if (id != no_node)
            return id;
    if (node.kind == Kind::fabric_switch || port.number == 0 || port.number > max_adapter_ports)
        return no_node;

    const auto fits = [&](NodeId id) {
        return id != no_node && &nodes_[id] != &node && nodes_[id].kind == node.kind &&
               nodes_[id].description == node.description && has_room_for(nodes_[id], port);
    };
    const unsigned before = port.number - 1U;
    for (const unsigned offset : {before + 1, before, before * 8})
        if (const NodeId id = look_up(by_node_guid_, port.guid - offset); fits(id))
            return id;
    for (unsigned back = 1; back <= before; ++back) {
        for (const std::uint64_t step : {1U, 8U}) {
            const std::uint64_t guid = port.guid - step * back;
            const NodeId id = look_up(by_port_guid_, guid);
            const auto is_sibling = [&](const NodePort& p) { return p.guid == guid && p.number + back == port.number; };
            if (id != no_node && std::ranges::any_of(nodes_[id].ports, is_sibling) && fits(resolve(id)))
                return resolve(id);
        }
    }
    return no_node;
}

void FabricBuilder::join_by_port_guid() {
    if (by_port_guid_.empty())
        return;
    ByGuid known_ports;
    for (NodeId id = 0; id < nodes_.size(); ++id)
        for (const NodePort& port : nodes_[id].ports)
            if (port.guid != 0 && (nodes_[id].guid != 0 || look_up(by_port_guid_, port.guid) != id))
                known_ports[port.guid] = id;

    for (const NodeId id : in_input_order(by_port_guid_)) {
        Node& node = nodes_[id];
        const NodeId owner = resolve(owner_of(node, known_ports));
        if (owner != no_node && owner != id)
            merge(id, owner);
        else if (node.kind == Kind::fabric_switch)
            node.guid = node.first_port().guid;
    }
}

// ibhosts gives no LID, so only the text ties its nodes to far ends. Each such node accounts for one far end on each
// port. Any more are other nodes.
void FabricBuilder::match_by_text(std::vector<NodeId>& owners) const {
    struct Listed {
        NodeId id = no_node;
        std::size_t count = 0;
        std::map<std::uint8_t, std::size_t> matched; // by port
    };
    std::unordered_map<std::string_view, Listed> without_lid;
    for (NodeId id = 0; id < nodes_.size(); ++id) {
        const Node& node = nodes_[id];
        if (node.guid == 0 || std::ranges::any_of(node.ports, &NodePort::lid))
            continue;
        Listed& listed = without_lid[node.description];
        listed.id = ++listed.count == 1 ? id : several;
    }
    for (const NodeId id : in_input_order(by_lid_)) {
        const Node& far_end = nodes_[id];
        const auto listed = without_lid.find(far_end.description);
        if (owners[id] == no_node && listed != without_lid.end() &&
            ++listed->second.matched[far_end.first_port().number] <= listed->second.count)
            owners[id] = listed->second.id;
    }
}

// iblinkinfo names the far end of a link by LID and text alone.
void FabricBuilder::join_by_lid() {
    if (by_lid_.empty())
        return;
    std::vector<NodeId> owners(nodes_.size(), no_node);
    for (NodeId id = 0; id < nodes_.size(); ++id) {
        const Node& node = nodes_[id];
        if (node.description_rank < own_record_rank && node.best_guid() == 0)
            continue;
        const auto claim = [&](std::uint16_t lid) {
            const NodeId far_end = look_up(by_lid_, lid_key(lid, node.description));
            if (far_end != no_node)
                owners[far_end] = owners[far_end] == no_node || owners[far_end] == resolve(id) ? resolve(id) : several;
        };
        if (node.ports.empty())
            claim(0);
        for (const NodePort& port : node.ports)
            claim(port.lid);
    }
    match_by_text(owners);
    for (const NodeId id : in_input_order(by_lid_)) {
        const NodeId owner = owners[id];
        // A LID of 0 may stand for many ports, so it says nothing about where they are plugged in.
        if (owner != no_node && nodes_[id].first_port().lid == 0)
            nodes_[id].ports = {};
        if (owner == several)
            nodes_[id].kind = Kind::repeat;
        else if (owner != no_node)
            merge(id, owner);
    }
}

void FabricBuilder::finish(Fabric& fabric) {
    for (Node& node : nodes_)
        if (node.kind == Kind::unknown)
            node.kind = guess_kind(node);
    join_by_port_guid();
    join_by_lid();
    for (Node& node : nodes_) {
        if (node.kind == Kind::fabric_switch)
            node.ports = {};
        if (node.kind == Kind::adapter && is_aggregation_node(node.description))
            node.kind = Kind::aggregation_node;
        for (NodePort& port : node.ports)
            port.peer = resolve(port.peer);
    }
    fabric.nodes = std::move(nodes_);

    constexpr std::array names{"ibnetdiscover", "ibnetdiscover -p",  "ibnodes",
                               "iblinkinfo",    "iblinkinfo --line", "saquery"};
    for (const Format format : formats_)
        fabric.formats.emplace_back(names.at(static_cast<std::size_t>(format)));
}

} // namespace rdma_stack::audit
