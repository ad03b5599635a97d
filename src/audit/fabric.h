#pragma once

#include <cstdint>
#include <forward_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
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
};

// Ports by number. The first needs no allocation, and nearly every adapter has just the one.
class PortList {
public:
    std::span<NodePort> all() { return several_ ? std::span(*several_) : std::span(&only_, empty() ? 0 : 1); }
    std::span<const NodePort> all() const { return const_cast<PortList*>(this)->all(); }
    // All zero if there is none.
    const NodePort& first() const { return several_ ? several_->front() : only_; }

    // Adds the port, or what is new about it.
    void update(const NodePort& seen);

private:
    bool empty() const { return only_.number == 0 && only_.guid == 0 && only_.lid == 0 && !several_; }

    NodePort only_;
    std::unique_ptr<std::vector<NodePort>> several_;
};

// Keeps many short texts in a few blocks. They stay where they are when the store is moved.
class TextStore {
public:
    std::string_view keep(std::string_view text);

private:
    std::forward_list<std::string> blocks_;
};

struct Node {
    std::uint64_t guid = 0;
    std::string_view description; // in the fabric's store
    PortList ports;               // none for a switch
    std::uint32_t description_rank = 0;
    Kind kind = Kind::unknown;

    // The node GUID, or the first port's in a format that has no other.
    std::uint64_t best_guid() const { return guid != 0 ? guid : ports.first().guid; }
};

struct UnreadableLine {
    std::size_t number = 0;
    std::string excerpt;
};

struct Fabric {
    std::vector<Node> nodes;
    TextStore texts;
    std::vector<std::string> formats; // the programs whose output was recognised
    std::size_t unreadable_count = 0;
    std::vector<UnreadableLine> unreadable; // the first of them
};

} // namespace rdma_stack::audit
