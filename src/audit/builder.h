#pragma once

#include "audit/node_index.h"

#include <optional>
#include <string_view>

namespace rdma_stack::audit {

// What one line says about one node. A number of 0 is one that the line does not give.
struct Mention {
    Kind kind = Kind::unknown;
    std::uint64_t node_guid = 0;
    std::uint64_t port_guid = 0;
    std::uint16_t lid = 0;
    std::uint8_t port = 0;
    std::optional<std::string_view> description;
};

// Joins the many mentions of each node into one.
class FabricBuilder {
public:
    // The node's own record. Its text wins over a link line's, which a node name map may have replaced.
    NodeId add_record(const Mention& mention) { return add(mention, true); }
    NodeId add_far_end(const Mention& mention) { return add(mention, false); }

    void add_port(NodeId node, const Mention& end, NodeId peer = no_node, std::uint8_t peer_port = 0);

    Fabric finish();

private:
    NodeId add(const Mention& mention, bool own_record);
    NodeId create();
    NodeId with_node_guid(std::uint64_t guid);
    NodeId resolve(NodeId id) const;
    void merge(NodeId from, NodeId into);
    NodeId owner_of(const Node& node, const NodePort& port, const NodeIndex& known_ports) const;
    void join_by_port_guid();
    void join_by_lid();

    std::vector<Node> nodes_;
    TextStore texts_;
    std::vector<NodeId> merged_into_;
    NodeIndex by_node_guid_;
    NodeIndex by_port_guid_;
    NodeIndex by_lid_;
    std::vector<NodeId> known_by_port_guid_;
    std::vector<NodeId> known_by_lid_;
    NodeId last_record_ = 0;
    std::uint32_t mentions_ = 0;
};

} // namespace rdma_stack::audit
