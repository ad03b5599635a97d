#include "base/error.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/output.h"
#include "config/devices.h"
#include "config/groups.h"
#include "config/limits.h"
#include "config/names.h"
#include "config/values.h"
#include "inspect/from_host.h"
#include "inspect/ignored_files.h"
#include "inspect/sample.h"
#include "settings/roce.h"

namespace rdma_stack {
namespace {

constexpr Option options[] = {
    {"from-host", "", "Print a draft of groups for this host's ports"},
};

struct Entry {
    std::string key;
    std::string text;
    Json value;
    std::string origin;
};
using Entries = std::vector<Entry>;

struct Section {
    std::string header;
    Entries entries;
    bool applies = true;
};

Entry entry(const char* key, const std::string& text, const std::string& origin) {
    return {key, text, text_or_null(text), origin};
}

Entry entry(const char* key, const Strings& list, const std::string& origin) {
    return {key, join(list, " "), list, origin};
}

Entry entry(const char* key, std::optional<bool> value, const std::string& origin) {
    return {key, value ? (*value ? "yes" : "no") : "auto", value, origin};
}

template <class Value>
Entry entry(const char* key, const Setting<Value>& setting) {
    return entry(key, setting.value, setting.origin);
}

Json roce_json(RoceKey key, const std::string& text) {
    if (key != RoceKey::pfc)
        return parse_number<int>(text) ? Json(parse_number<int>(text)) : Json(text);
    Json priorities = Json::array();
    for (const std::string_view word : split(text, ','))
        if (const auto priority = parse_number<int>(word))
            priorities.push(*priority);
    return priorities;
}

void add_settings(Entries& entries, const DeviceSettings& settings, const Origins& origins) {
    if (settings.name)
        entries.push_back({"name", *settings.name, *settings.name, origins.at("name")});
    for (const RoceKey key : roce_keys) {
        if (const auto value = declared_value(settings, key)) {
            const std::string name(key_name(key));
            const std::string text = value_text(key, *value);
            entries.push_back({name, text, roce_json(key, text), origins.at(name)});
        }
    }
}

Entries entries_of(const Group& group) {
    Entries entries;
    if (group.machine)
        for (const std::string& machine : group.machine->value)
            entries.push_back(entry("machine", machine, group.machine->origin));
    if (group.ports) {
        Strings ports;
        std::ranges::transform(group.ports->value, std::back_inserter(ports), &Selector::text);
        entries.push_back(entry("ports", ports, group.ports->origin));
    }
    if (group.count)
        entries.push_back({"count", cat(group.count->value), group.count->value, group.count->origin});
    if (group.rate)
        entries.push_back({"rate", format_gbps(group.rate->value), group.rate->value, group.rate->origin});
    if (group.firmware)
        entries.push_back(entry("firmware", *group.firmware));
    if (group.pcie)
        entries.push_back(entry("pcie", pcie_text(group.pcie->value), group.pcie->origin));
    if (group.limits) {
        Strings limits;
        std::ranges::transform(group.limits->value, std::back_inserter(limits), limit_text);
        entries.push_back(entry("limits", limits, group.limits->origin));
    }
    if (group.mtu)
        entries.push_back({"mtu", cat(group.mtu->value), group.mtu->value, group.mtu->origin});
    if (group.acs)
        entries.push_back({"acs", "off", "off", group.acs->origin});
    return entries;
}

Section section_of(const DeviceSection& device, const Config& config) {
    Section section{"device " + device.selector.text};
    if (device.group) {
        const Group& group = config.group_sections[*device.group];
        section = {"group " + group.name, entries_of(group), is_for_this_machine(group, config)};
    }
    if (device.format)
        section.entries.push_back(entry("format", *device.format));
    if (device.manage)
        section.entries.push_back(entry("manage", *device.manage));
    add_settings(section.entries, device.settings, device.origins);
    return section;
}

std::vector<Section> sections_of(const Config& config) {
    std::vector<Section> sections{{"description",
                                   {entry("format", config.format), entry("hostname", config.hostname),
                                    entry("placeholders", config.placeholders)}}};
    for (const DeviceSection& device : config.devices)
        sections.push_back(section_of(device, config));
    for (SoftDevice soft : config.soft_devices)
        sections.push_back(
            {"soft " + soft.name,
             {entry("netdev", soft.netdev, soft.origins["netdev"]), entry("type", soft.type, soft.origins["type"])}});
    sections.push_back({"modules",
                        {entry("manage", config.manage_modules), entry("extra", config.extra_modules),
                         entry("skip", config.skip_modules)}});
    sections.push_back({"restart", {entry("services", config.restart_services)}});
    return sections;
}

// What the sections come to for one device.
struct Outcome {
    std::string device;
    Strings groups;
    Entries entries;
    Origins overruled;
};

Outcome outcome_of(const std::string& name, const DeviceConfig& device) {
    Outcome outcome{name, device.groups, {}, device.overruled};
    if (device.origins.contains("format"))
        outcome.entries.push_back(entry("format", device.format, device.origins.at("format")));
    if (device.origins.contains("manage"))
        outcome.entries.push_back(entry("manage", device.manage, device.origins.at("manage")));
    add_settings(outcome.entries, device.settings, device.origins);
    return outcome;
}

// The output is itself a configuration file, with the same meaning.
void print_sections(const std::vector<Section>& sections) {
    std::string_view gap;
    for (const Section& section : sections) {
        print_line(std::exchange(gap, "\n"), '[', printable(section.header), ']',
                   section.applies ? "" : "  # not for this machine");
        std::vector<Row> rows;
        for (const Entry& e : section.entries) {
            const std::string_view mark = e.text.find_first_of("#;'") == std::string::npos ? "" : "\"";
            rows.push_back({cat(e.key, " = ", mark, e.text, mark), cat("# ", e.origin.empty() ? "default" : e.origin)});
        }
        // A long list would push every other origin off the screen.
        if (section.header.starts_with("group "))
            for (const Row& row : rows)
                print_table({row});
        else
            print_table(rows);
    }
}

// Without groups or overlaps, the sections say it all.
void print_outcomes(const std::vector<Outcome>& outcomes) {
    std::vector<Row> rows;
    for (const Outcome& outcome : outcomes) {
        if (outcome.groups.empty() && outcome.overruled.empty())
            continue;
        if (!outcome.groups.empty())
            rows.push_back({"# " + outcome.device, "in @" + join(outcome.groups, " @")});
        for (const Entry& e : outcome.entries) {
            const auto loser = outcome.overruled.find(e.key);
            rows.push_back({"# " + outcome.device, cat(e.key, " = ", e.text),
                            loser == outcome.overruled.end() ? e.origin : cat(e.origin, " wins over ", loser->second)});
        }
    }
    if (!rows.empty())
        print_line("\n# On this host. Where several sections match a device, the line that is read last wins.");
    print_table(rows);
}

Json as_json(const std::vector<Section>& sections, const std::vector<Outcome>& outcomes) {
    const auto object_of = [](const Entry& e) {
        return Json::object({{"key", e.key}, {"value", e.value}, {"origin", e.origin.empty() ? "default" : e.origin}});
    };
    Json settings = Json::array();
    for (const Section& section : sections)
        for (const Entry& e : section.entries)
            settings.push(object_of(e).set("section", section.header).set("applies", section.applies));
    Json devices = Json::array();
    for (Outcome outcome : outcomes) {
        Json own = Json::array();
        for (const Entry& e : outcome.entries)
            own.push(object_of(e).set("wins_over", text_or_null(outcome.overruled[e.key])));
        devices.push(Json::object({{"device", outcome.device}, {"groups", outcome.groups}, {"settings", own}}));
    }
    return json_result().set("settings", settings).set("devices", devices);
}

int print_from_host(const Invocation& invocation) {
    const std::string text = config_from_host(invocation.root);
    if (invocation.has("json"))
        print_json(json_result().set("configuration", text));
    else if (!invocation.has("quiet"))
        print(text);
    return exit_done;
}

void warn_of_long_names(Config& config) {
    for (const std::string& warning : long_name_warnings(config))
        config.add_warning(warning + " [name-too-long]");
}

int report_messages(const Config& config) {
    for (const std::string& warning : config.warnings)
        log_warning(warning);
    return report_config_errors(config, exit_done);
}

int check_files(const Invocation& invocation) {
    if (invocation.has("from-host"))
        throw InputError("--from-host reads no file; send its output to one with >");
    Config config = check_named_files(invocation.operands);
    warn_of_long_names(config);
    if (invocation.has("json"))
        print_json(json_result().set("errors", config.errors).set("warnings", config.warnings));
    else if (config.errors.empty() && !invocation.has("quiet"))
        print_line("No errors found.");
    return report_messages(config);
}

int run(const Invocation& invocation) {
    if (!invocation.operands.empty())
        return check_files(invocation);
    if (invocation.has("from-host"))
        return print_from_host(invocation);
    Config config = read_config(invocation.root);
    const Strings devices = list_devices(invocation.root);
    const DeviceConfigs configured = configure_devices(invocation.root, config, devices);
    std::vector<Outcome> outcomes;
    for (std::size_t i = 0; i < devices.size(); ++i)
        outcomes.push_back(outcome_of(devices[i], configured.devices[i]));
    for (const std::string& error : configured.errors)
        config.add_error(error, {});
    for (const UnusedSection& section : unused_sections(invocation.root, config))
        if (!section.is_elsewhere)
            config.add_warning(cat(section.origin, ": [", printable(section.header), "] matches no device on this host",
                                   section.hint.empty() ? "" : "; ", section.hint, " [section-unused]"));
    for (const IgnoredFile& file : read_ignored_files(invocation.root))
        config.add_warning(file.message + " [config-ignored]");
    warn_of_long_names(config);
    for (const std::string& warning : limits_without_counter(invocation.root, config))
        config.add_warning(warning);

    if (invocation.has("json")) {
        print_json(
            as_json(sections_of(config), outcomes).set("errors", config.errors).set("warnings", config.warnings));
    } else if (!invocation.has("quiet")) {
        print_sections(sections_of(config));
        print_outcomes(outcomes);
    }
    return report_messages(config);
}

} // namespace

constinit const Command config_command{"config", "[FILE...]",
                                       "Check the configuration, and show where each value comes from", options, run};

} // namespace rdma_stack
