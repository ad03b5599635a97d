#include "audit/builder.h"

#include "audit/names.h"
#include "base/error.h"
#include "base/text.h"

#include <algorithm>

namespace rdma_stack::audit {
namespace {

constexpr std::size_t max_nodes = 2'000'000;
constexpr unsigned max_adapter_ports = 4;
constexpr std::uint32_t own_record_rank = 1U << 31U;

// LIDs repeat between subnets, and are all 0 without a manager, so the text is part of the key.
std::uint64_t lid_key(std::uint16_t lid, std::string_view description) {
    return std::hash<std::string_view>{}(description) ^ (std::uint64_t{lid} << 48U);
}

// Only a switch shows one GUID or LID on several ports.
Kind guess_kind(const Node& node) {
    if (node.ports.all().size() > 1 || node.ports.first().number > max_adapter_ports)
        return Kind::fabric_switch;
    return kind_from_description(node.description);
}

bool has_room_for(const Node& node, const NodePort& port) {
    return std::ranges::none_of(node.ports.all(), [&](const NodePort& other) {
        return other.number == port.number && other.guid != 0 && other.guid != port.guid;
    });
}

} // namespace

NodeId FabricBuilder::create() {
    if (nodes_.size() == max_nodes)
        throw InputError(cat("the input names more than ", max_nodes, " nodes; audit one subnet at a time"));
    // Pages cost nothing until they are used, unlike each copy that doubling makes.
    if (nodes_.size() == nodes_.capacity())
        nodes_.reserve(std::clamp<std::size_t>(nodes_.size() * 16, 16, max_nodes));
    nodes_.emplace_back();
    return static_cast<NodeId>(nodes_.size() - 1);
}

NodeId FabricBuilder::with_node_guid(std::uint64_t guid) {
    // Adapters' records come in the order of their switch's link lines, or its reverse. A guess saves a cache miss.
    for (const NodeId neighbour : {last_record_ - 1, last_record_ + 1})
        if (neighbour < nodes_.size() && nodes_[neighbour].guid == guid)
            return neighbour;
    NodeId& id = by_node_guid_.entry(guid);
    if (id == no_node)
        id = create();
    return id;
}

NodeId FabricBuilder::add(const Mention& mention, bool own_record) {
    const bool port_is_node = mention.kind == Kind::fabric_switch && mention.node_guid == 0;
    const std::uint64_t node_guid = port_is_node ? mention.port_guid : mention.node_guid;
    const auto find_or_create = [&](NodeId& entry, std::vector<NodeId>& to_join) {
        if (entry == no_node)
            to_join.push_back(entry = create());
        return entry;
    };

    NodeId id = no_node;
    if (node_guid != 0)
        id = with_node_guid(node_guid);
    else if (mention.port_guid != 0)
        id = find_or_create(by_port_guid_.entry(mention.port_guid), known_by_port_guid_);
    else if (own_record)
        id = create();
    else
        id = find_or_create(by_lid_.entry(lid_key(mention.lid, mention.description.value_or(""))), known_by_lid_);

    if (own_record)
        last_record_ = id;
    Node& node = nodes_[id];
    node.guid = node_guid;
    if (mention.kind != Kind::unknown)
        node.kind = mention.kind;
    // In a log with two runs, the later one holds.
    const std::uint32_t rank = ++mentions_ | (own_record ? own_record_rank : 0);
    if (mention.description && rank > node.description_rank) {
        if (node.description != *mention.description)
            node.description = texts_.keep(*mention.description);
        node.description_rank = rank;
    }
    return id;
}

void FabricBuilder::add_port(NodeId node, const Mention& end, NodeId peer, std::uint8_t peer_port) {
    PortList& ports = nodes_[node].ports;
    if (nodes_[node].kind != Kind::fabric_switch)
        ports.update({.guid = end.port_guid, .peer = peer, .lid = end.lid, .number = end.port, .peer_port = peer_port});
    else if (end.lid != 0) // all that join_by_lid() needs of a switch
        ports.update({.lid = end.lid});
}

NodeId FabricBuilder::resolve(NodeId id) const {
    while (id != no_node && merged_into_[id] != no_node)
        id = merged_into_[id];
    return id;
}

void FabricBuilder::merge(NodeId from, NodeId into) {
    Node& source = nodes_[from];
    Node& target = nodes_[into];
    if (source.description_rank > target.description_rank) {
        target.description = source.description;
        target.description_rank = source.description_rank;
    }
    for (const NodePort& port : source.ports.all())
        target.ports.update(port);
    source.kind = Kind::repeat;
    merged_into_[from] = into;
}

// Vendors number an adapter's port GUIDs from its node GUID: in steps of 1, from it or from the next, or in steps of 8.
// With the same text as well, that tells two ports of one adapter from two adapters.
NodeId FabricBuilder::owner_of(const Node& node, const NodePort& port, const NodeIndex& known_ports) const {
    for (const NodeId id : {known_ports.find(port.guid), by_node_guid_.find(port.guid)})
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
        if (const NodeId id = by_node_guid_.find(port.guid - offset); fits(id))
            return id;
    for (unsigned back = 1; back <= before; ++back) {
        for (const std::uint64_t step : {1U, 8U}) {
            const NodePort sibling{.guid = port.guid - step * back,
                                   .number = static_cast<std::uint8_t>(port.number - back)};
            const NodeId id = by_port_guid_.find(sibling.guid);
            const auto is_sibling = [&](const NodePort& p) {
                return p.guid == sibling.guid && p.number == sibling.number;
            };
            if (id != no_node && std::ranges::any_of(nodes_[id].ports.all(), is_sibling) && fits(resolve(id)))
                return resolve(id);
        }
    }
    return no_node;
}

void FabricBuilder::join_by_port_guid() {
    if (known_by_port_guid_.empty())
        return;
    NodeIndex known_ports;
    for (NodeId id = 0; id < nodes_.size(); ++id)
        for (const NodePort& port : nodes_[id].ports.all())
            if (port.guid != 0 && (nodes_[id].guid != 0 || by_port_guid_.find(port.guid) != id))
                known_ports.entry(port.guid) = id;

    for (const NodeId id : known_by_port_guid_) {
        Node& node = nodes_[id];
        const NodeId owner = resolve(owner_of(node, node.ports.first(), known_ports));
        if (owner != no_node && owner != id)
            merge(id, owner);
        else if (node.kind == Kind::fabric_switch)
            node.guid = node.ports.first().guid;
    }
}

// iblinkinfo names the far end of a link by LID and text alone.
void FabricBuilder::join_by_lid() {
    if (known_by_lid_.empty())
        return;
    constexpr NodeId several = no_node - 1;
    std::vector<NodeId> owners(nodes_.size(), no_node);
    for (NodeId id = 0; id < nodes_.size(); ++id) {
        const Node& node = nodes_[id];
        if (node.description_rank < own_record_rank && node.best_guid() == 0)
            continue;
        const auto claim = [&](std::uint16_t lid) {
            const NodeId far_end = by_lid_.find(lid_key(lid, node.description));
            if (far_end != no_node)
                owners[far_end] = owners[far_end] == no_node || owners[far_end] == resolve(id) ? resolve(id) : several;
        };
        if (node.ports.all().empty())
            claim(0);
        for (const NodePort& port : node.ports.all())
            claim(port.lid);
    }
    for (const NodeId id : known_by_lid_) {
        const NodeId owner = owners[id];
        // A LID of 0 may stand for many ports, so it says nothing about where they are plugged in.
        if (owner != no_node && nodes_[id].ports.first().lid == 0)
            nodes_[id].ports = {};
        if (owner == several)
            nodes_[id].kind = Kind::repeat;
        else if (owner != no_node)
            merge(id, owner);
    }
}

Fabric FabricBuilder::finish() {
    for (Node& node : nodes_)
        if (node.kind == Kind::unknown)
            node.kind = guess_kind(node);
    merged_into_.assign(nodes_.size(), no_node);
    join_by_port_guid();
    join_by_lid();
    for (Node& node : nodes_) {
        if (node.kind == Kind::fabric_switch)
            node.ports = {};
        if (node.kind == Kind::adapter && is_aggregation_node(node.description))
            node.kind = Kind::aggregation_node;
        for (NodePort& port : node.ports.all())
            port.peer = resolve(port.peer);
    }
    return {.nodes = std::move(nodes_), .texts = std::move(texts_)};
}

} // namespace rdma_stack::audit
