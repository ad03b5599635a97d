#include "base/error.h"
#include "config/format.h"
#include "config/groups.h"
#include "config/limits.h"
#include "config/values.h"

#include <array>
#include <set>

namespace rdma_stack {
namespace {

using Kind = Condition::Kind;
using Entries = std::vector<Selector>;

constexpr ErrorCost group_cost{.groups = true};

void lay_over(Group& group, const Group& section) {
    const auto lay = [&](auto member) {
        if (section.*member)
            group.*member = section.*member;
    };
    lay(&Group::machine);
    lay(&Group::ports);
    lay(&Group::count);
    lay(&Group::rate);
    lay(&Group::firmware);
    lay(&Group::pcie);
    lay(&Group::limits);
    lay(&Group::mtu);
    lay(&Group::acs);
    group.broken = group.broken || section.broken;
}

// It is most likely a copy that was meant to be edited, and then a rail goes unchecked.
void warn_of_repeats(Config& config, const Setting<Entries>& ports) {
    std::set<std::string> seen;
    for (const Selector& entry : ports.value) {
        const bool is_address = entry.conditions.size() == 1 && entry.conditions[0].is(Kind::pci);
        if (!seen.insert(is_address ? entry.conditions[0].text : entry.text).second)
            return config.add_warning(cat(ports.origin, ": ports lists ", quote(entry.text), " twice"));
    }
}

void warn_of_machines(Config& config, const std::string& group, const Setting<Strings>& machines) {
    if (!config.machine && !config.is_excerpt)
        config.add_warning(
            cat(machines.origin, ": this host has no DMI product name, so group ", group, " does not apply"));
    for (const std::string& machine : machines.value)
        if (!std::ranges::all_of(machine, is_printable))
            config.add_warning(cat(machines.origin, ": machine ", quote(machine.substr(0, 60)),
                                   " is not plain ASCII; remove typographic quotes or dashes"));
}

// Also for other machines, so that a mistake shows wherever the file is checked.
void check_sections(Config& config) {
    std::set<std::string> with_ports;
    for (const Group& section : config.group_sections)
        if (section.ports || section.broken)
            with_ports.insert(section.name);
    for (Group& section : config.group_sections) {
        const auto refuse = [&](const std::string& origin, const std::string& cause) {
            config.add_error(cat(origin, ": ", cause), group_cost);
            section.broken = true;
        };
        const auto needs_another_file = [&](const std::string& origin, const std::string& cause) {
            if (config.is_excerpt)
                config.add_warning(cat(origin, ": ", cause, " (unless another file has that)"));
            else
                refuse(origin, cause);
        };
        if (!with_ports.contains(section.name))
            needs_another_file(section.origin,
                               cat("group ", section.name, " has no ports; list a selector for each rail"));
        if (section.machine && !is_for_this_machine(section, config))
            warn_of_machines(config, section.name, *section.machine);
        for (const CounterLimit& limit : limits_of(section))
            if (const auto cause = why_unreachable(limit); cause && !may_limit_carrier(limit))
                config.add_warning(cat(section.limits->origin, ": ", *cause));
        if (!section.ports)
            continue;
        warn_of_repeats(config, *section.ports);
        for (const Selector& entry : section.ports->value)
            for (const Condition& condition : entry.conditions)
                if (condition.is_named_group())
                    if (const auto error = unknown_group_error(config, condition.text))
                        needs_another_file(section.ports->origin, *error);
    }
}

// Gives the entries that name a group that group's own entries.
class Nesting {
public:
    explicit Nesting(Config& config) : config_(config) {}

    void bind(Group& group) {
        if (bound_.contains(group.name))
            return;
        path_.push_back(group.name);
        std::size_t size = 0;
        for (Selector& entry : group.ports->value) {
            ++size;
            for (Condition& condition : entry.conditions)
                if (condition.kind == Kind::group && !group.broken)
                    size += bind(condition, group);
        }
        if (size > max_entries)
            refuse(group, cat("has more than the limit of ", max_entries, " entries"));
        bound_[group.name] = {std::make_shared<const Entries>(group.ports->value), size};
        path_.pop_back();
    }

private:
    // Returns how many entries it brings.
    std::size_t bind(Condition& condition, Group& outer) {
        const auto inner = std::ranges::find(config_.groups, condition.text, &Group::name);
        if (inner == config_.groups.end())
            return 0;
        if (contains(path_, inner->name)) {
            refuse(outer, cat("contains itself", inner->name == outer.name ? "" : ", through @" + inner->name));
            return 0;
        }
        if (!inner->broken)
            bind(*inner);
        outer.broken = inner->broken;
        if (outer.broken)
            return 0;
        condition.entries = bound_[inner->name].first;
        condition.number = inner->count ? inner->count->value : 0;
        return bound_[inner->name].second;
    }

    void refuse(Group& group, const std::string& cause) {
        config_.add_error(cat(group.ports->origin, ": group ", group.name, ' ', cause), group_cost);
        group.broken = true;
    }

    Config& config_;
    Strings path_;
    std::map<std::string, std::pair<std::shared_ptr<const Entries>, std::size_t>> bound_;
};

void resolve_groups(Config& config) {
    std::vector<Group>& groups = config.groups;
    for (const Group& section : config.group_sections) {
        if (!is_for_this_machine(section, config))
            continue;
        const auto same = std::ranges::find(groups, section.name, &Group::name);
        if (same == groups.end())
            groups.push_back(section);
        else
            lay_over(*same, section);
    }
    // Its ports are in a section for another machine.
    std::erase_if(groups, [](const Group& group) { return !group.ports && !group.broken; });
    Nesting nesting(config);
    for (Group& group : groups)
        if (!group.broken)
            nesting.bind(group);
    for (const Group& group : groups)
        if (group.broken)
            config.broken_groups.push_back(group.name);
    std::erase_if(groups, [](const Group& group) { return group.broken; });
}

// A bare word counts, as it may be a device's name.
bool holds_from_the_start(const Selector& selector) {
    return std::ranges::all_of(selector.conditions, [](const Condition& condition) {
        if (condition.kind == Kind::group && condition.entries)
            return std::ranges::all_of(*condition.entries, holds_from_the_start);
        return is_lasting(condition) || contains(std::array{Kind::word, Kind::port, Kind::group}, condition.kind);
    });
}

// Without looking at the name, which the rename would change. Many virtual functions share the GUID zero.
bool identifies_hardware(const Selector& selector) {
    const auto identifies = [](const Condition& c) { return c.is(Kind::pci) || (c.is_guid() && c.number != 0); };
    const auto is_other = [](const Condition& c) {
        return c.kind != Kind::name && (is_lasting(c) || c.kind == Kind::port);
    };
    const auto& all = selector.conditions;
    return std::ranges::any_of(all, identifies) && std::ranges::all_of(all, is_other);
}

std::span<const Selector> entries_of(const DeviceSection& section, const Config& config) {
    if (!section.group)
        return {&section.selector, 1};
    const Group& written = config.group_sections[*section.group];
    const Group* group = is_for_this_machine(written, config) ? find_group(config, written.name) : &written;
    return group != nullptr && group->ports ? std::span(group->ports->value) : std::span<const Selector>();
}

void drop_name(Config& config, DeviceSection& section, const std::string& cause) {
    config.add_error(cat(section.origins["name"], ": ", cause), {});
    section.settings.name.reset();
    section.origins.erase("name");
}

void check_name(Config& config, DeviceSection& section, const std::string& name, std::span<const Selector> entries) {
    if (const auto vague = std::ranges::find_if_not(entries, identifies_hardware); vague != entries.end())
        return drop_name(
            config, section,
            cat("a name needs a device that is chosen by PCI address or GUID, not by ", quote(vague->text)));
    try {
        parse_device_name(with_entry(name, std::max<std::size_t>(entries.size(), 1) - 1), false);
    } catch (const InputError& error) {
        drop_name(config, section, error.what());
    }
}

void refuse_group_as_device(Config& config, const DeviceSection& section) {
    for (const Condition& name : section.selector.conditions)
        if (name.is(Kind::name) && name.text.starts_with('@') && !unknown_group_error(config, name.text.substr(1)))
            config.add_error(
                cat(section.origin, ": put the keys for a group in its own section, [group ", name.text.substr(1), ']'),
                {.descriptions = section.format || section.manage});
}

void check_device_keys(Config& config, DeviceSection& section) {
    const std::span<const Selector> entries = entries_of(section, config);
    if (const auto name = section.settings.name)
        check_name(config, section, *name, entries);
    if (!section.group)
        return refuse_group_as_device(config, section);
    const Group& written = config.group_sections[*section.group];
    const bool describes = (section.format || section.manage) && is_for_this_machine(written, config);
    if (describes && contains(config.broken_groups, written.name))
        config.descriptions_in_doubt = true;
    const auto late = std::ranges::find_if_not(entries, holds_from_the_start);
    if (late == entries.end())
        return;
    Origins origins = std::exchange(section.origins, {});
    if (section.format)
        origins["format"] = section.format->origin;
    if (section.manage)
        origins["manage"] = section.manage->origin;
    for (const auto& [key, origin] : origins)
        config.add_error(cat(origin, ": ", key,
                             " needs entries that hold from the moment that a device appears, such as ",
                             "PCI addresses; ", quote(late->text), " does not"),
                         {.descriptions = describes});
    section = {.group = section.group, .origin = section.origin};
}

// Two GUIDs may be on two hosts, so only the pass can tell whether they clash.
void check_names_differ(Config& config) {
    struct Claim {
        std::string name;
        DeviceSection* section;
    };
    std::map<std::string, Claim> by_address;
    for (DeviceSection& section : config.devices) {
        if (!section.settings.name ||
            (section.group && !is_for_this_machine(config.group_sections[*section.group], config)))
            continue;
        // A device with two entries takes the place of the first.
        const std::span<const Selector> entries = entries_of(section, config);
        for (std::size_t i = entries.size(); i-- > 0;)
            if (const Condition* address = entries[i].find(Kind::pci))
                by_address[address->text] = {with_entry(*section.settings.name, i), &section};
    }
    std::map<std::string, std::string> address_by_name;
    std::vector<std::pair<DeviceSection*, std::string>> clashes;
    for (const auto& [address, claim] : by_address)
        if (const auto [first, is_new] = address_by_name.try_emplace(claim.name, address); !is_new)
            for (DeviceSection* section : {by_address[first->second].section, claim.section})
                clashes.emplace_back(section, cat(first->second, " and ", address, " would both be named ", claim.name,
                                                  section->group ? "; put %i in a group's names" : ""));
    for (const auto& [section, cause] : clashes)
        if (section->settings.name)
            drop_name(config, *section, cause);
}

void check_soft_devices(Config& config) {
    std::map<std::string, std::string> by_link;
    for (SoftDevice& soft : config.soft_devices) {
        if (soft.broken)
            continue;
        const auto [first, is_new] = by_link.try_emplace(cat(soft.type, ' ', soft.netdev), soft.name);
        soft.broken = soft.netdev.empty() || !is_new;
        if (soft.netdev.empty())
            config.add_error(cat(soft.origin, ": [soft ", soft.name, "] needs netdev, the interface that it runs on"),
                             {});
        else if (!is_new)
            config.add_error(cat(soft.origins["netdev"], ": ", soft.netdev, " has the ", soft.type, " device ",
                                 first->second, " already, and can have only one"),
                             {});
    }
    std::erase_if(config.soft_devices, [](const SoftDevice& soft) { return soft.broken; });
}

} // namespace

void resolve_config(Config& config) {
    check_sections(config);
    resolve_groups(config);
    for (DeviceSection& section : config.devices)
        check_device_keys(config, section);
    check_names_differ(config);
    check_soft_devices(config);
}

} // namespace rdma_stack
