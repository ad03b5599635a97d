#include "select/hidden.h"

namespace rdma_stack {
namespace {

using Kind = Condition::Kind;

// Nothing if it cannot be seen from here.
std::optional<bool> decide(const Condition& condition, const HiddenDevice& device) {
    switch (condition.kind) {
    case Kind::word:
    case Kind::name:
        return glob_matches(condition.text, device.name);
    case Kind::pci:
        return condition.text == device.pci_address;
    case Kind::driver:
        return glob_matches(condition.text, lower(device.driver));
    case Kind::group:
        return condition.entries && std::ranges::any_of(*condition.entries, [&](const Selector& entry) {
                   return stands_for(entry, device);
               });
    default:
        return std::nullopt;
    }
}

} // namespace

bool stands_for(const Selector& selector, const HiddenDevice& device) {
    bool is_named = false;
    bool all_seen = true;
    for (const Condition& condition : selector.conditions) {
        const std::optional<bool> holds = decide(condition, device);
        if (holds == condition.negated)
            return false;
        is_named = is_named || is_exact_name(condition) || condition.is_one_of({Kind::pci, Kind::group});
        all_seen = all_seen && holds.has_value();
    }
    return is_named || all_seen;
}

} // namespace rdma_stack
