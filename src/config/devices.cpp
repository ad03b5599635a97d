#include "config/devices.h"

#include "config/format.h"
#include "config/groups.h"
#include "select/hidden.h"
#include "select/matcher.h"

namespace rdma_stack {
namespace {

using Kind = Condition::Kind;

struct Member {
    std::size_t entry = 0;
    bool by_address = false;
};
using Members = std::map<std::string, Member>;

bool names_hardware(const Selector& selector) {
    return selector.find(Kind::pci) != nullptr || std::ranges::any_of(selector.conditions, &Condition::is_guid);
}

// A card that is named by its address keeps its keys when it has no data port, as in switchdev mode.
Members members_of(const Root& root, Matcher& matcher, const Group& group) {
    Members members;
    for (std::size_t i = 0; i < group.ports->value.size(); ++i) {
        const Selector& entry = group.ports->value[i];
        std::set<std::string> devices;
        if (names_hardware(entry))
            devices = matcher.devices(entry);
        else
            for (const SelectedDevice& device : matcher.match(entry, Ports::data))
                devices.insert(device.name);
        for (const std::string& device : devices)
            if (!is_smi_device(root, device))
                members.try_emplace(device, Member{i, entry.find(Kind::pci) != nullptr});
    }
    return members;
}

Members members_of(Matcher& matcher, const Selector& selector) {
    Members members;
    for (const std::string& device : matcher.devices(selector))
        members[device] = {0, selector.find(Kind::pci) != nullptr};
    return members;
}

void note_origin(DeviceConfig& device, const std::string& key, const std::string& origin) {
    if (std::string old = std::exchange(device.origins[key], origin); !old.empty())
        device.overruled[key] = std::move(old);
}

void lay_description(DeviceConfig& device, const DeviceSection& section, std::size_t entry) {
    if (section.format) {
        device.format = with_entry(section.format->value, entry);
        note_origin(device, "format", section.format->origin);
    }
    if (section.manage) {
        device.manage = section.manage->value;
        note_origin(device, "manage", section.manage->origin);
    }
}

void lay_settings(DeviceConfig& device, const DeviceSection& section, std::size_t entry, bool takes_name) {
    const auto lay = [&](auto member) {
        if (section.settings.*member)
            device.settings.*member = section.settings.*member;
    };
    if (section.settings.name && takes_name)
        device.settings.name = with_entry(*section.settings.name, entry);
    lay(&DeviceSettings::roce_mode);
    lay(&DeviceSettings::roce_tos);
    lay(&DeviceSettings::traffic_class);
    lay(&DeviceSettings::trust);
    lay(&DeviceSettings::pfc);
    for (const auto& [key, origin] : section.origins)
        if (key != "name" || takes_name)
            note_origin(device, key, origin);
}

// It shares the address of its function, whose own device is the one that is meant.
bool is_sub_function(const Root& root, const std::string& device) {
    return !parse_pci_address(root.link_name(device_path(device, "device")).value_or(""));
}

Strings drop_shared_names(std::map<std::string, DeviceConfig>& devices, const Config& config) {
    std::map<std::string, Strings> claims;
    for (const auto& [device, each] : devices)
        if (each.settings.name)
            claims[*each.settings.name].push_back(device);
    for (const SoftDevice& soft : config.soft_devices)
        if (const auto claim = claims.find(soft.name); claim != claims.end())
            claim->second.push_back(cat("[soft ", soft.name, ']'));
    Strings errors;
    for (const auto& [name, claimants] : claims) {
        if (claimants.size() == 1)
            continue;
        errors.push_back(cat(devices[claimants[0]].origins["name"], ": ", printable(claimants[0]), " and ",
                             printable(claimants[1]), " would both be named ", name));
        for (const std::string& device : claimants) {
            devices[device].settings.name.reset();
            devices[device].origins.erase("name");
        }
    }
    return errors;
}

DeviceConfigs lay_sections(const Root& root, const Config& config, const Strings& devices, Strings candidates) {
    const DeviceConfig plain{config.format.value};
    Matcher matcher(root, std::move(candidates));
    std::map<std::string, DeviceConfig> configured;
    const auto config_of = [&](const std::string& device) -> DeviceConfig& {
        return configured.try_emplace(device, plain).first->second;
    };
    std::map<std::string, Members> groups;
    for (const Group& group : config.groups) {
        for (const auto& [device, member] : groups[group.name] = members_of(root, matcher, group))
            config_of(device).groups.push_back(group.name);
    }
    for (const DeviceSection& section : config.devices) {
        const Group* group = section.group ? &config.group_sections[*section.group] : nullptr;
        if (group != nullptr && !is_for_this_machine(*group, config))
            continue;
        for (const auto& [device, member] :
             group != nullptr ? groups[group->name] : members_of(matcher, section.selector)) {
            lay_description(config_of(device), section, member.entry);
            if (!section.origins.empty() && !is_smi_device(root, device))
                lay_settings(config_of(device), section, member.entry,
                             section.settings.name && !(member.by_address && is_sub_function(root, device)));
        }
    }
    DeviceConfigs result{.errors = drop_shared_names(configured, config)};
    for (const std::string& device : devices)
        result.devices.push_back(config_of(device));
    return result;
}

std::string hint_for(const Root& root, Matcher& matcher, const Selector& selector) {
    const Condition* name = selector.find(Kind::name);
    if (name != nullptr && !links_named_by(root, {Kind::netdev, name->text}).empty())
        return cat(printable(name->text), " is an interface; use its device's name or PCI address");
    // A lone GUID or address gets none, and a fleet's file may have thousands.
    if (name == nullptr && selector.conditions.size() == 1)
        return "";
    return selector_hint(matcher, selector).value_or("");
}

} // namespace

DeviceConfigs configure_among(const Root& root, const Config& config, const Strings& devices) {
    if (config.devices.empty())
        return {std::vector(devices.size(), DeviceConfig{config.format.value})};
    const auto chooses_among_all = [](const Group& group) {
        return std::ranges::any_of(group.ports->value, depends_on_other_devices);
    };
    return lay_sections(root, config, devices,
                        std::ranges::any_of(config.groups, chooses_among_all) ? list_devices(root) : devices);
}

DeviceConfigs configure_devices(const Root& root, const Config& config, const Strings& devices) {
    // Only a name, which must be unique on the host, needs the others.
    DeviceConfigs alone = configure_among(root, config, devices);
    const auto has_name = [](const DeviceConfig& device) { return device.settings.name.has_value(); };
    if (std::ranges::any_of(alone.devices, has_name))
        if (Strings all = list_devices(root); all.size() > devices.size())
            return lay_sections(root, config, devices, std::move(all));
    return alone;
}

bool any_format_uses(const Config& config, char code) {
    return format_uses(config.format.value, code) ||
           std::ranges::any_of(config.devices, [&](const DeviceSection& section) {
               return section.format && format_uses(section.format->value, code);
           });
}

bool declares_settings(const Config& config) {
    return std::ranges::any_of(config.devices, [](const DeviceSection& section) { return !section.origins.empty(); });
}

std::vector<UnusedSection> unused_sections(const Root& root, const Config& config) {
    std::vector<UnusedSection> unused;
    if (config.devices.size() == config.group_sections.size() || blind_copy_message(root))
        return unused;
    Matcher matcher(root);
    const std::vector<HiddenDevice> hidden = read_hidden_devices(root);
    for (const DeviceSection& section : config.devices) {
        // Such a list has a warning of its own.
        if (section.group || is_comma_list(section.selector) || !matcher.devices(section.selector).empty())
            continue;
        const auto is_meant = [&](const HiddenDevice& device) { return stands_for(section.selector, device); };
        unused.push_back({section.origin, "device " + section.selector.text, hint_for(root, matcher, section.selector),
                          std::ranges::any_of(hidden, is_meant)});
    }
    return unused;
}

} // namespace rdma_stack
