#include "select/gpu_ports.h"

#include <functional>
#include <map>
#include <numeric>

namespace rdma_stack {
namespace {

class Assignment {
public:
    Assignment(const std::vector<PortIndexes>& nearest, const Strings& cards)
        : nearest_(nearest), cards_(cards), freest_first_(nearest.size()) {
        for (auto own = nearest.begin(); own != nearest.end(); ++own) {
            const auto place = static_cast<std::size_t>(std::count(nearest.begin(), own, *own));
            const auto sharers = static_cast<std::size_t>(std::ranges::count(nearest, *own));
            // Scaled, not wrapped, so that two GPUs beside two cards with two ports each take a card each.
            ports_.push_back((*own)[place * own->size() / sharers]);
        }
        std::iota(freest_first_.begin(), freest_first_.end(), std::size_t{0});
        std::ranges::stable_sort(freest_first_, std::greater(), [&](std::size_t gpu) { return nearest[gpu].size(); });
    }

    // Once no port can be relieved, no assignment is more even. Each relief lowers the sum of the loads' squares.
    PortIndexes balanced() {
        for (std::size_t port = 0; port < cards_.size();)
            port = relieve(port) ? 0 : port + 1;
        return ports_;
    }

private:
    std::ptrdiff_t load(std::size_t port) const { return std::ranges::count(ports_, port); }

    std::ptrdiff_t card_load(std::size_t port) const {
        return std::ranges::count_if(ports_, [&](std::size_t other) { return cards_[other] == cards_[port]; });
    }

    // Moves a GPU from this port towards one with at least two fewer. Other GPUs may have to move on to make room.
    bool relieve(std::size_t busy) {
        if (load(busy) < 2)
            return false;
        PortIndexes reached{busy};
        std::map<std::size_t, std::size_t> gpu_that_moves_to;
        for (std::size_t next = 0; next < reached.size(); ++next) // NOLINT(modernize-loop-convert): it grows
            for (const std::size_t gpu : freest_first_)
                if (ports_[gpu] == reached[next])
                    for (const std::size_t port : nearest_[gpu])
                        if (port != busy && gpu_that_moves_to.emplace(port, gpu).second)
                            reached.push_back(port);
        std::size_t free =
            std::ranges::min(reached, {}, [&](std::size_t port) { return std::pair(load(port), card_load(port)); });
        if (load(free) > load(busy) - 2)
            return false;
        while (free != busy)
            std::swap(free, ports_[gpu_that_moves_to.at(free)]);
        return true;
    }

    const std::vector<PortIndexes>& nearest_;
    const Strings& cards_;
    // The GPUs. One with many nearest ports is far from all of them, so it is the one to move.
    std::vector<std::size_t> freest_first_;
    // Of each GPU.
    PortIndexes ports_;
};

} // namespace

PortIndexes assign_ports(const std::vector<PortIndexes>& nearest, const Strings& cards) {
    return Assignment(nearest, cards).balanced();
}

} // namespace rdma_stack
