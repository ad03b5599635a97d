#include "inspect/missed_groups.h"

#include "host/net/ethernet_ports.h"

namespace rdma_stack {
namespace {

// A switchdev node whose virtual functions are all in pods has no data port.
Strings all_that_could_be_declared(const Root& root, Matcher& matcher) {
    Strings names;
    for (const PortId& port : matcher.ports({}))
        names.push_back(port_name(port));
    for (const Uplink& uplink :
         names.empty() ? read_uplinks(root, matcher.netdevs(), matcher.all_devices()) : std::vector<Uplink>())
        names.push_back(uplink.link);
    for (const HiddenDevice& device : names.empty() ? read_hidden_devices(root) : std::vector<HiddenDevice>())
        names.push_back(device.name);
    return names;
}

// How well the PCI entries of a section that is passed over describe this host.
struct Likeness {
    const Group* section = nullptr;
    std::size_t entries = 0;
    // Those that find a port which has a link and is in no applying group. At boot it may not be active yet.
    std::size_t found = 0;
};

Likeness measure(const Root& root, EntryReader& reader, const Group& section, const MemberNames& taken) {
    Netdevs& netdevs = reader.matcher().netdevs();
    const auto is_free_port = [&](const PortId& port) {
        return !taken.contains(port_name(port)) && netdevs.role_of(port) == Role::data &&
               peek_port_state(root, netdevs, port) > PortState::down;
    };
    const auto is_free_uplink = [&](const Uplink& uplink) {
        return !taken.contains(uplink.link) && is_active(read_uplink_state(root, uplink));
    };
    Likeness likeness{&section};
    for (const Selector& selector : section.ports ? std::span(section.ports->value) : std::span<const Selector>()) {
        if (selector.find(Condition::Kind::pci) == nullptr)
            continue;
        const GroupEntry entry = reader.selection(selector);
        ++likeness.entries;
        if (std::ranges::any_of(entry.ports, is_free_port) || std::ranges::any_of(entry.uplinks, is_free_uplink))
            ++likeness.found;
    }
    return likeness;
}

MissedGroup missed(const Config& config, const Group& section, const std::string& evidence) {
    const std::string product = config.machine ? quote(*config.machine) : "which has no DMI product name";
    return {section.name, cat("group ", section.name, " does not apply: its machine line (", section.machine->origin,
                              ") does not fit this host, ", product, ". ", evidence)};
}

} // namespace

std::vector<MissedGroup> find_missed_groups(const Root& root, EntryReader& reader, const Config& config,
                                            const std::vector<GroupPorts>& applying) {
    const auto has_machine = [](const Group& section) { return section.machine.has_value(); };
    // The ports of a group with a mistake would seem to be in none.
    if (!config.group_errors.empty() || std::ranges::none_of(config.group_sections, has_machine))
        return {};
    const MemberNames taken = names_in(applying);
    std::vector<MissedGroup> found;
    Likeness likeliest;
    bool any_line_fits = false;
    for (const Group& section : config.group_sections) {
        if (is_for_this_machine(section, config)) {
            any_line_fits = any_line_fits || has_machine(section);
            continue;
        }
        const Likeness likeness = measure(root, reader, section, taken);
        if (2 * likeness.found > likeness.entries)
            found.push_back(
                missed(config, section,
                       cat("But this host has ", likeness.found, " of the group's ", likeness.entries, " ports")));
        if (likeliest.section == nullptr || likeness.found > likeliest.found)
            likeliest = likeness;
    }
    if (any_line_fits || !found.empty())
        return found;
    for (const std::string& name : all_that_could_be_declared(root, reader.matcher()))
        if (!taken.contains(name) && !taken.contains(name + ':'))
            return {
                missed(config, *likeliest.section, cat("No other line fits either, and ", name, " is in no group"))};
    return {};
}

} // namespace rdma_stack
