#include "select/matcher.h"

namespace rdma_stack {
namespace {

using Kind = Condition::Kind;

// A selector such as "roce" or "mlx5_*" asks for ports that jobs can use, and for no uplink.
bool names_a_card_or_link(const Condition& condition) {
    return is_exact_name(condition) ||
           condition.is_one_of({Kind::pci, Kind::guid, Kind::node_guid, Kind::netdev, Kind::address, Kind::group});
}

} // namespace

const std::vector<Uplink>& Matcher::all_uplinks() {
    if (!uplinks_)
        uplinks_ = read_uplinks(root_, netdevs_, devices_);
    return *uplinks_;
}

std::vector<Uplink> Matcher::uplinks(const Selector& selector) {
    if (std::ranges::none_of(selector.conditions, names_a_card_or_link) || all_uplinks().empty())
        return {};
    std::vector<Uplink> found = all_uplinks();
    for (const Condition& condition : selector.conditions) {
        if (condition.kind == Kind::group) {
            const std::vector<Uplink> members = uplinks_of_group(condition);
            std::erase_if(found, [&](const Uplink& each) { return contains(members, each) == condition.negated; });
        } else {
            const Test test = prepare(condition, false);
            std::erase_if(found, [&](const Uplink& each) { return holds(test, each) == condition.negated; });
        }
    }
    return found;
}

std::vector<Uplink> Matcher::uplinks_of_group(const Condition& group) {
    std::vector<Uplink> members;
    for (const Selector& entry : group.entries ? std::span(*group.entries) : std::span<const Selector>())
        std::ranges::copy(uplinks(entry), std::back_inserter(members));
    return members;
}

bool Matcher::holds(const Test& test, const Uplink& uplink) {
    switch (test.kind) {
    case Kind::netdev:
    case Kind::address:
        return contains(test.links, uplink.link);
    case Kind::pci:
        return pci_address(uplink.device) == test.text || read_uplink_function(root_, uplink) == test.text;
    case Kind::protocol:
        return static_cast<Protocol>(test.number) == Protocol::roce;
    case Kind::state:
        return static_cast<PortState>(test.number) == read_uplink_state(root_, uplink);
    case Kind::rate:
        return test.is_rate(read_uplink_rate(root_, uplink));
    default:
        return decide_for_device(test, uplink.device).value_or(false);
    }
}

} // namespace rdma_stack
