#include "audit/fabric.h"

#include <algorithm>

namespace rdma_stack::audit {

void PortList::update(const NodePort& seen) {
    if (empty()) {
        only_ = seen;
        return;
    }
    const std::span<NodePort> ports = all();
    const auto port = std::ranges::lower_bound(ports, seen.number, {}, &NodePort::number);
    if (port == ports.end() || port->number != seen.number) {
        if (!several_)
            several_ = std::make_unique<std::vector<NodePort>>(1, only_);
        several_->insert(several_->begin() + (port - ports.begin()), seen);
        return;
    }
    if (seen.guid != 0)
        port->guid = seen.guid;
    if (seen.lid != 0)
        port->lid = seen.lid;
    if (seen.peer != no_node) {
        port->peer = seen.peer;
        port->peer_port = seen.peer_port;
    }
}

std::string_view TextStore::keep(std::string_view text) {
    constexpr std::size_t block_size = std::size_t{64} << 10U;
    if (blocks_.empty() || blocks_.front().capacity() - blocks_.front().size() < text.size())
        blocks_.emplace_front().reserve(std::max(block_size, text.size()));
    std::string& block = blocks_.front();
    block += text;
    return std::string_view(block).substr(block.size() - text.size());
}

} // namespace rdma_stack::audit
