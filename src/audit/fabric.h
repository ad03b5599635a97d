#pragma once

#include "audit/link.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace rdma_stack::audit {

using NodeId = std::uint32_t;
inline constexpr NodeId no_node = UINT32_MAX;

enum class Kind : std::uint8_t {
    unknown, // only while reading: some formats give no node type
    adapter,
    fabric_switch,
    router,
    aggregation_node,
    repeat, // a second mention of a node that is listed under another id
};

// A GUID, LID or port number of 0 is one that the input did not give.
struct NodePort {
    std::uint64_t guid = 0;
    NodeId peer = no_node;
    std::uint16_t lid = 0;
    std::uint8_t number = 0;
    std::uint8_t peer_port = 0;
    Link link;
};

struct Node {
    std::uint64_t guid = 0;
    std::string description;
    std::optional<std::string> current_description; // live only: what it says now, if the fabric holds another text
    std::vector<NodePort> ports;                    // by number; none for a switch
    std::uint32_t description_rank = 0;
    Kind kind = Kind::unknown;

    const std::string& newest_description() const { return current_description ? *current_description : description; }
    NodePort first_port() const { return ports.empty() ? NodePort{} : ports.front(); }
    // The node GUID, or the first port's in a format that has no other.
    std::uint64_t best_guid() const { return guid != 0 ? guid : first_port().guid; }
};

struct ReportedLine {
    std::size_t number = 0;
    std::string excerpt;
};

struct ReportedLines {
    std::size_t count = 0;
    std::vector<ReportedLine> first;
};

struct Fabric {
    std::string source; // what messages call it
    std::vector<Node> nodes;
    std::vector<std::string> formats; // the programs whose output was recognised
    ReportedLines unreadable;
    ReportedLines failed_queries;
    bool manager_failed = false; // so the texts cannot show that it is behind
    bool walk_failed = false;    // so nothing is known of the cables
};

} // namespace rdma_stack::audit
