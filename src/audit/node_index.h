#pragma once

#include "audit/fabric.h"

namespace rdma_stack::audit {

// From a GUID or a hash to a node. std::unordered_map costs more for each entry than parsing its line does: here the
// entries lie in the order of their arrival, and the table that points to them is small enough to stay in the cache.
class NodeIndex {
public:
    NodeId find(std::uint64_t key) const {
        const std::uint32_t slot = slots_[position(key)];
        return slot == 0 ? no_node : entries_[index_in(slot)].id;
    }

    // The entry for the key, or no_node for the caller to replace. Valid until the next call.
    NodeId& entry(std::uint64_t key) {
        if (entries_.size() * 2 >= slots_.size())
            reserve(entries_.size() * 8);
        std::uint32_t& slot = slots_[position(key)];
        if (slot == 0) {
            slot = make_slot(key, entries_.size());
            entries_.push_back({key, no_node});
        }
        return entries_[index_in(slot)].id;
    }

    void prefetch(std::uint64_t key) const { __builtin_prefetch(&slots_[home(mix(key))]); }

    void reserve(std::size_t count) {
        std::size_t size = slots_.size();
        while (size < count * 2)
            size *= 2;
        entries_.reserve(size / 2);
        slots_.assign(size, 0);
        for (std::size_t index = 0; index < entries_.size(); ++index)
            slots_[position(entries_[index].key)] = make_slot(entries_[index].key, index);
    }

private:
    struct Entry {
        std::uint64_t key;
        NodeId id;
    };

    // A slot is 0, or an entry's number from 1 above some bits of its hash. The largest input has under 2^26 keys.
    static constexpr unsigned tag_bits = 6;
    static constexpr std::uint32_t tag_mask = (1U << tag_bits) - 1;

    static std::uint32_t mix(std::uint64_t key) {
        constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
        return static_cast<std::uint32_t>(((key ^ (key >> 29U)) * golden_ratio) >> 32U);
    }
    static std::uint32_t make_slot(std::uint64_t key, std::size_t index) {
        return (static_cast<std::uint32_t>(index + 1) << tag_bits) | (mix(key) & tag_mask);
    }
    static std::size_t index_in(std::uint32_t slot) { return (slot >> tag_bits) - 1; }

    std::size_t home(std::uint32_t hash) const { return (std::uint64_t{hash} * slots_.size()) >> 32U; }

    std::size_t position(std::uint64_t key) const {
        const std::uint32_t hash = mix(key);
        std::size_t at = home(hash);
        while (slots_[at] != 0 && (((slots_[at] ^ hash) & tag_mask) != 0 || entries_[index_in(slots_[at])].key != key))
            at = (at + 1) & (slots_.size() - 1);
        return at;
    }

    std::vector<Entry> entries_;
    std::vector<std::uint32_t> slots_ = std::vector<std::uint32_t>(32);
};

} // namespace rdma_stack::audit
