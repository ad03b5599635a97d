#include "inspect/entries.h"

#include "select/hidden.h"

namespace rdma_stack {
namespace {

using Kind = Condition::Kind;

bool identifies_a_device(const Condition& condition) {
    return is_exact_name(condition) || condition.is_guid() ||
           condition.is_one_of({Kind::group, Kind::pci, Kind::netdev});
}

std::string first_of(const GroupEntry& entry) {
    return entry.ports.empty() ? entry.uplinks[0].link : port_name(entry.ports[0]);
}

} // namespace

MemberNames names_in(const std::vector<GroupEntry>& entries) {
    MemberNames names;
    for (const GroupEntry& entry : entries) {
        for (const PortId& port : entry.ports)
            names.insert(port_name(port));
        for (const std::string& device : entry.elsewhere)
            names.insert(device + ':');
        for (const Uplink& uplink : entry.uplinks)
            names.insert(uplink.link);
    }
    return names;
}

MemberNames names_in(const std::vector<GroupPorts>& groups) {
    MemberNames names;
    for (const GroupPorts& group : groups)
        names.merge(names_in(group.entries));
    return names;
}

std::vector<GroupPorts> EntryReader::groups(const Config& config) {
    std::vector<GroupPorts> groups;
    for (const Group& group : config.groups) {
        GroupPorts& found = groups.emplace_back(GroupPorts{&group});
        for (const Selector& selector : group.ports->value)
            found.entries.push_back(entry(selector));
    }
    return groups;
}

GroupEntry EntryReader::entry(const Selector& entry) {
    GroupEntry found = read(entry, true);
    if (found.is_missing())
        explain_absence(entry, found);
    return found;
}

GroupEntry EntryReader::selection(const Selector& selector) {
    return read(selector, selector.find(Kind::group) != nullptr);
}

GroupEntry EntryReader::read(const Selector& selector, bool is_declared) {
    GroupEntry found{selector.text, matcher_.ports(selector, Ports::declared), matcher_.uplinks(selector)};
    if (is_declared)
        for (const HiddenDevice& device : hidden())
            if (stands_for(selector, device))
                found.elsewhere.push_back(device.name);
    return found;
}

const std::vector<HiddenDevice>& EntryReader::hidden() {
    if (!hidden_)
        hidden_ = read_hidden_devices(root_);
    return *hidden_;
}

std::vector<Selector> EntryReader::each_entry(const Selector& selector) {
    const Condition* group = selector.find(Kind::group);
    if (group == nullptr || !group->entries)
        return {selector};
    std::vector<Selector> selectors;
    for (const Selector& entry : *group->entries) {
        // An entry such as @compute,numa=0 takes a part of the inner group.
        std::vector<Selector> parts = each_entry(entry);
        std::erase_if(parts, [&](const Selector& part) { return is_ruled_out(part); });
        if (parts.empty())
            parts = {entry};
        for (const Selector& part : parts) {
            Selector& one = selectors.emplace_back(selector);
            one.text = cat(part.text, " of ", selector.text);
            one.conditions[group - selector.conditions.data()].entries =
                std::make_shared<const std::vector<Selector>>(1, part);
        }
    }
    return selectors;
}

bool EntryReader::is_ruled_out(const Selector& entry) {
    const Condition* group = entry.find(Kind::group);
    Selector lasting = entry;
    std::erase_if(lasting.conditions,
                  [](const Condition& c) { return !is_lasting(c) && c.kind != Kind::group && c.kind != Kind::port; });
    if (group == nullptr || lasting.conditions.size() == 1)
        return false;
    return read(lasting, true).is_missing() && !read({"", {*group}}, true).is_missing();
}

void EntryReader::explain_absence(const Selector& selector, GroupEntry& entry) {
    const Condition* group = selector.find(Kind::group);
    if (group != nullptr && group->entries && read({"", {*group}}, true).is_missing())
        return explain_absence(group->entries->front(), entry);
    if (const auto hint = selector_hint(matcher_, selector)) {
        entry.absence = {*hint, "Correct the entry."};
        entry.is_mistyped = true;
    } else if (const auto condition = failed_condition(selector)) {
        entry.absence = *condition;
    } else if (const auto hardware = unusable_hardware(selector)) {
        entry.absence = *hardware;
    } else {
        const bool may_be_in_a_pod = !hidden().empty() && selector.find(Kind::pci) == nullptr;
        entry.absence = {
            "expected at least one",
            may_be_in_a_pod ? "If it is in a pod, declare it by its PCI address. Otherwise look for it in lspci."
                            : "Look for the adapter in lspci and dmesg. If it is meant to be gone, correct the group."};
    }
}

// Adds the conditions one by one, beginning with one that says which device is meant.
std::optional<Explanation> EntryReader::failed_condition(const Selector& selector) {
    std::vector<Condition> conditions = selector.conditions;
    std::stable_partition(conditions.begin(), conditions.end(), identifies_a_device);
    Selector so_far;
    GroupEntry before;
    for (const Condition& condition : conditions) {
        so_far.conditions.push_back(condition);
        GroupEntry after = read(so_far, false);
        if (after.is_missing() && before.is_missing())
            return std::nullopt;
        if (after.is_missing())
            return Explanation{
                cat(first_of(before), " is there, but does not meet ", condition.spelling),
                "Compare the entry with rdma-stack status --verbose, and correct the port or the entry."};
        before = std::move(after);
    }
    return std::nullopt;
}

std::optional<Explanation> EntryReader::unusable_hardware(const Selector& selector) {
    if (const auto devices = matcher_.devices(selector); !devices.empty())
        return Explanation{*devices.begin() + " has no port that a job can use",
                           "See the roles in rdma-stack status --verbose. RoCE may be switched off on the card."};
    const Condition* function = selector.find(Kind::pci);
    if (function == nullptr || !root_.exists(function_path(function->text, "")))
        return std::nullopt;
    return Explanation{"the PCI function is there, but has no RDMA device",
                       cat("Run rdma-stack load, and see dmesg | grep ", function->text, '.')};
}

} // namespace rdma_stack
