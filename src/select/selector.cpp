#include "select/selector.h"

#include "host/rdma/device_files.h"
#include "select/matcher.h"

namespace rdma_stack {

using Kind = Condition::Kind;

namespace {

// A group is whole with a bond's standby in it, though a job is not given that port.
std::size_t count_usable(const Root& root, Matcher& matcher, const Selector& selector) {
    if (selector.find(Kind::group) == nullptr)
        return matcher.ports(selector, Ports::usable).size();
    const auto missing_files = read_missing_device_files(root);
    std::vector<PortId> ports = matcher.ports(selector);
    std::erase_if(ports, [&](const PortId& port) { return missing_files.contains(port.device); });
    return ports.size();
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
    return std::any_of(selector.conditions.begin(), selector.conditions.end(), [](const Condition& condition) {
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
    for (const Selector& selector : selectors)
        for (const Condition& condition : selector.conditions)
            if (condition.is(Kind::group) && condition.text == name)
                return true;
    return selectors.empty();
}

std::vector<Selector> each_entry(const Selector& selector) {
    const Condition* group = selector.find(Kind::group);
    if (group == nullptr || !group->entries)
        return {selector};
    std::vector<Selector> selectors;
    for (const Selector& entry : *group->entries) {
        for (const Selector& inner : each_entry(entry)) {
            Selector& one = selectors.emplace_back(selector);
            one.text = cat(inner.text, " of ", selector.text);
            one.conditions[group - selector.conditions.data()].entries =
                std::make_shared<const std::vector<Selector>>(1, inner);
        }
    }
    return selectors;
}

Strings select_devices(const Root& root, const Strings& devices, std::span<const Selector> selectors) {
    if (selectors.empty())
        return devices;
    const bool needs_all = std::any_of(selectors.begin(), selectors.end(), depends_on_other_devices);
    Matcher matcher(root, needs_all ? list_devices(root) : devices);
    std::set<std::string> matched;
    for (const Selector& selector : selectors)
        matched.merge(matcher.devices(selector));
    Strings selected = devices;
    std::erase_if(selected, [&](const std::string& device) { return !matched.contains(device); });
    return selected;
}

std::vector<SelectedDevice> select_ports(const Root& root, std::span<const Selector> selectors, Ports which) {
    const Strings devices = list_devices(root);
    Matcher matcher(root, devices);
    if (selectors.empty())
        return matcher.match({}, which);
    std::map<std::string, std::set<int>> matched;
    for (const Selector& selector : selectors)
        for (const SelectedDevice& device : matcher.match(selector, which))
            matched[device.name].insert(device.ports.begin(), device.ports.end());
    std::vector<SelectedDevice> selected;
    for (const std::string& device : devices)
        if (const auto ports = matched.find(device); ports != matched.end())
            selected.push_back({device, {ports->second.begin(), ports->second.end()}});
    return selected;
}

std::vector<Match> find_ports(const Root& root, std::span<const Selector> selectors) {
    Matcher matcher(root, list_devices(root));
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

std::vector<Selector> unmatched_entries(const Root& root, const Selector& selector) {
    Matcher matcher(root, list_devices(root));
    std::vector<Selector> entries = each_entry(selector);
    std::erase_if(entries, [&](const Selector& entry) { return count_usable(root, matcher, entry) > 0; });
    return entries;
}

std::optional<std::string> shortfall_message(const Root& root, const Selector& selector) {
    const Condition* group = selector.find(Kind::group);
    if (group == nullptr || group->number == 0)
        return std::nullopt;
    // These choose among the ports, and find no fault with the rest.
    Selector whole = selector;
    std::erase_if(whole.conditions, [](const Condition& c) { return c.chooses_by_distance(); });
    Matcher matcher(root, list_devices(root));
    const std::size_t found = count_usable(root, matcher, whole);
    if (found >= group->number)
        return std::nullopt;
    return cat(quote(selector.text), " gives ", found, " of the ", group->number, " ports of group ", group->text);
}

bool is_ruled_out(const Root& root, const Selector& entry) {
    const Condition* group = entry.find(Kind::group);
    Selector lasting = entry;
    std::erase_if(lasting.conditions,
                  [](const Condition& c) { return !is_lasting(c) && c.kind != Kind::group && c.kind != Kind::port; });
    if (group == nullptr || lasting.conditions.size() == 1)
        return false;
    Matcher matcher(root, list_devices(root));
    return matcher.ports(lasting).empty() && !matcher.ports({"", {*group}}).empty();
}

Strings named_links(const Root& root, const Selector& selector) {
    Strings links;
    for (const Condition& condition : selector.conditions)
        if (!condition.negated)
            for (std::string& link : links_named_by(root, condition))
                links.push_back(std::move(link));
    return links;
}

} // namespace rdma_stack
