#include "select/selector.h"

#include "select/matcher.h"

namespace rdma_stack {

using Kind = Condition::Kind;

namespace {

bool reaches_group(const Selector& selector, std::string_view name) {
    const auto entry_reaches_it = [&](const Selector& entry) { return reaches_group(entry, name); };
    return std::ranges::any_of(selector.conditions, [&](const Condition& condition) {
        return condition.is(Kind::group) &&
               (condition.text == name ||
                (condition.entries && std::ranges::any_of(*condition.entries, entry_reaches_it)));
    });
}

} // namespace

const Condition* Selector::find(Kind kind) const {
    for (const Condition& condition : conditions)
        if (condition.is(kind))
            return &condition;
    return nullptr;
}

bool is_exact_name(const Condition& condition) {
    return condition.is(Kind::word) || (condition.is(Kind::name) && !is_glob(condition.text));
}

bool is_lasting(const Condition& condition) {
    constexpr Kind lasting[] = {Kind::name,      Kind::pci,  Kind::driver,    Kind::board,    Kind::numa,
                                Kind::node_guid, Kind::guid, Kind::port_guid, Kind::protocol, Kind::role};
    return contains(lasting, condition.kind);
}

bool depends_on_other_devices(const Selector& selector) {
    return std::ranges::any_of(selector.conditions, [](const Condition& condition) {
        return condition.kind == Kind::group || condition.chooses_by_distance();
    });
}

bool names_function(const Selector& selector, const std::string& address) {
    if (selector.conditions.size() != 1)
        return false;
    const Condition& only = selector.conditions[0];
    if (!only.is(Kind::group) || !only.entries)
        return only.is(Kind::pci) && only.text == address;
    return std::ranges::any_of(*only.entries, [&](const Selector& entry) {
        const Condition* function = entry.find(Kind::pci);
        return function != nullptr ? function->text == address : names_function(entry, address);
    });
}

bool names_a_group(std::span<const Selector> selectors) {
    return std::ranges::any_of(selectors, [](const Selector& each) { return each.find(Kind::group) != nullptr; });
}

bool asks_for_group(std::span<const Selector> selectors, std::string_view name) {
    return selectors.empty() ||
           std::ranges::any_of(selectors, [&](const Selector& selector) { return reaches_group(selector, name); });
}

Strings select_devices(const Root& root, const Strings& devices, std::span<const Selector> selectors) {
    if (selectors.empty())
        return devices;
    const bool needs_all = std::ranges::any_of(selectors, depends_on_other_devices);
    Matcher matcher(root, needs_all ? list_devices(root) : devices);
    std::set<std::string> matched;
    for (const Selector& selector : selectors)
        matched.merge(matcher.devices(selector));
    Strings selected = devices;
    std::erase_if(selected, [&](const std::string& device) { return !matched.contains(device); });
    return selected;
}

std::vector<SelectedDevice> select_ports(const Root& root, std::span<const Selector> selectors, Ports which) {
    Matcher matcher(root);
    if (selectors.empty())
        return matcher.match({}, which);
    std::map<std::string, std::set<int>> matched;
    for (const Selector& selector : selectors)
        for (const SelectedDevice& device : matcher.match(selector, which))
            matched[device.name].insert(device.ports.begin(), device.ports.end());
    std::vector<SelectedDevice> selected;
    for (const std::string& device : matcher.all_devices())
        if (const auto ports = matched.find(device); ports != matched.end())
            selected.push_back({device, {ports->second.begin(), ports->second.end()}});
    return selected;
}

std::vector<Match> find_ports(const Root& root, std::span<const Selector> selectors) {
    Matcher matcher(root);
    std::vector<Match> matches;
    std::set<std::string> seen;
    for (const Selector& selector : selectors)
        for (const PortId& port : matcher.ports(selector, Ports::usable))
            if (seen.insert(port_name(port)).second)
                matches.push_back({port, &selector});
    if (!names_a_group(selectors))
        std::sort(matches.begin(), matches.end(), [](const Match& a, const Match& b) {
            return a.port.device == b.port.device ? a.port.number < b.port.number
                                                  : natural_less(a.port.device, b.port.device);
        });
    return matches;
}

Strings named_links(const Root& root, const Selector& selector) {
    Strings links;
    for (const Condition& condition : selector.conditions)
        if (!condition.negated)
            std::ranges::move(links_named_by(root, condition), std::back_inserter(links));
    return links;
}

} // namespace rdma_stack
