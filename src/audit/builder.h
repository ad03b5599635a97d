#pragma once

#include "audit/fabric.h"

#include <set>
#include <string_view>
#include <unordered_map>

namespace rdma_stack::audit {

// What one line says about one node. A number of 0 is one that the line does not give.
struct Mention {
    Kind kind = Kind::unknown;
    std::uint64_t node_guid = 0;
    std::uint64_t port_guid = 0;
    std::uint16_t lid = 0;
    std::uint8_t port = 0;
    Link link;
    std::optional<std::string> description;
};

enum class Format : std::uint8_t { topology, ports, node_list, links, link_lines, node_records };

// Joins the many mentions of each node into one.
class FabricBuilder {
public:
    // The node's own record. Its text wins over a link line's, which a node name map may have replaced.
    NodeId add_record(const Mention& mention) { return add(mention, true); }
    NodeId add_far_end(const Mention& mention) { return add(mention, false); }

    void add_port(NodeId node, const Mention& end, NodeId peer = no_node, std::uint8_t peer_port = 0);

    void add_format(Format format) { formats_.insert(format); }

    // Fills in the nodes and the formats.
    void finish(Fabric& fabric);

private:
    // The standard hash of a number is the number, so GUIDs at even steps could all fall into one bucket.
    struct GuidHash {
        std::size_t operator()(std::uint64_t guid) const noexcept {
            return std::hash<std::string_view>()({reinterpret_cast<const char*>(&guid), sizeof guid});
        }
    };
    using ByGuid = std::unordered_map<std::uint64_t, NodeId, GuidHash>;
    // LIDs repeat between subnets, and are all 0 without a manager, so the text is part of the key.
    using ByLid = std::unordered_map<std::string, NodeId>;

    NodeId add(const Mention& mention, bool own_record);
    NodeId create();
    NodeId resolve(NodeId id);
    void merge(NodeId from, NodeId into);
    NodeId owner_of(const Node& node, const ByGuid& known_ports);
    void join_by_port_guid();
    void match_by_text(std::vector<NodeId>& owners) const;
    void join_by_lid();

    std::vector<Node> nodes_;
    std::vector<NodeId> merged_into_;
    ByGuid by_node_guid_;
    ByGuid by_port_guid_;
    ByLid by_lid_;
    std::set<Format> formats_;
    std::uint32_t mentions_ = 0;
};

} // namespace rdma_stack::audit
