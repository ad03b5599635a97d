#include "config/config.h"

#include "base/error.h"
#include "config/firmware.h"
#include "config/groups.h"
#include "config/ini.h"
#include "config/limits.h"
#include "config/values.h"

#include <set>

namespace rdma_stack {
namespace {

// A wrong file in the configuration's place must not flood the log from every hook.
constexpr std::size_t max_errors = 20;
// Enough for one for each GUID of a large fleet.
constexpr std::size_t max_device_sections = 100'000;
constexpr std::size_t max_named_sections = 1000;
constexpr std::size_t max_group_name_size = 64;
constexpr std::size_t max_link_name_size = 15;

// What is unknown when a key's line is bad.
enum class InDoubt { itself, descriptions, members, expectation, soft_device };

// One line, and the sections that were opened last.
struct Line {
    Config& config;
    const std::string& key;
    const std::string& value;
    const std::string& origin;

    DeviceSection& device() const { return config.devices.back(); }
    Group& group() const { return config.group_sections.back(); }
    SoftDevice& soft() const { return config.soft_devices.back(); }
    bool in_group() const { return device().group.has_value(); }

    template <class T>
    Setting<T> with_origin(T parsed) const {
        return {std::move(parsed), origin};
    }
    template <class T>
    void set(std::optional<T> DeviceSettings::*member, T parsed) const {
        device().settings.*member = std::move(parsed);
        device().origins[key] = origin;
    }
    void set(std::string SoftDevice::*member, std::string parsed) const {
        soft().*member = std::move(parsed);
        soft().origins[key] = origin;
    }
};

struct Key {
    // The keys of [device] are those of [group] too.
    std::string_view section;
    std::string_view name;
    InDoubt in_doubt;
    void (*set)(const Line& line);
};

using L = const Line&;

// clang-format off
constexpr Key keys[] = {
    {"description", "format", InDoubt::descriptions, [](L l) {
        l.config.format = l.with_origin(parse_format(l.value, false)); }},
    {"description", "hostname", InDoubt::descriptions, [](L l) {
        l.config.hostname = l.with_origin(parse_hostname(l.value)); }},
    {"description", "placeholders", InDoubt::descriptions, [](L l) {
        l.config.placeholders = l.with_origin(parse_list(l.value, "_-.*?[]()", "host name or glob")); }},

    {"device", "format", InDoubt::descriptions, [](L l) {
        l.device().format = l.with_origin(parse_format(l.value, l.in_group())); }},
    {"device", "manage", InDoubt::descriptions, [](L l) { l.device().manage = l.with_origin(parse_boolean(l.value)); }},
    {"device", "name", InDoubt::itself, [](L l) {
        l.set(&DeviceSettings::name, parse_device_name(l.value, l.in_group())); }},
    {"device", "roce-mode", InDoubt::itself, [](L l) { l.set(&DeviceSettings::roce_mode, parse_roce_mode(l.value)); }},
    {"device", "roce-tos", InDoubt::itself, [](L l) { l.set(&DeviceSettings::roce_tos, parse_byte(l.value)); }},
    {"device", "traffic-class", InDoubt::itself, [](L l) { l.set(&DeviceSettings::traffic_class, parse_byte(l.value)); }},
    {"device", "trust", InDoubt::itself, [](L l) { l.set(&DeviceSettings::trust, parse_trust(l.value)); }},
    {"device", "pfc", InDoubt::itself, [](L l) { l.set(&DeviceSettings::pfc, parse_priorities(l.value)); }},

    {"group", "machine", InDoubt::members, [](L l) {
        Setting<Strings> machines = l.group().machine.value_or(l.with_origin(Strings()));
        machines.value.push_back(parse_machine(l.value));
        l.group().machine = std::move(machines); }},
    {"group", "ports", InDoubt::members, [](L l) {
        // Taken for the last value, it would leave rails unchecked in silence.
        if (l.group().ports)
            throw InputError("this section has ports already; a list goes on in indented lines");
        l.group().ports = l.with_origin(parse_entries(l.value)); }},
    {"group", "count", InDoubt::expectation, [](L l) { l.group().count = l.with_origin(parse_count(l.value)); }},
    {"group", "rate", InDoubt::expectation, [](L l) { l.group().rate = l.with_origin(parse_least_rate(l.value)); }},
    {"group", "firmware", InDoubt::expectation, [](L l) { l.group().firmware = l.with_origin(parse_firmware(l.value)); }},
    {"group", "pcie", InDoubt::expectation, [](L l) { l.group().pcie = l.with_origin(parse_pcie(l.value)); }},
    {"group", "limits", InDoubt::expectation, [](L l) { l.group().limits = l.with_origin(parse_counter_limits(l.value)); }},
    {"group", "mtu", InDoubt::expectation, [](L l) { l.group().mtu = l.with_origin(parse_mtu(l.value)); }},
    {"group", "acs", InDoubt::expectation, [](L l) { l.group().acs = l.with_origin(parse_acs(l.value)); }},

    {"soft", "netdev", InDoubt::soft_device, [](L l) {
        l.set(&SoftDevice::netdev, parse_word(l.value, "an interface name", max_link_name_size)); }},
    {"soft", "type", InDoubt::soft_device, [](L l) { l.set(&SoftDevice::type, parse_soft_type(l.value)); }},

    {"modules", "extra", InDoubt::itself, [](L l) { l.config.extra_modules = l.with_origin(parse_modules(l.value)); }},
    {"modules", "skip", InDoubt::itself, [](L l) { l.config.skip_modules = l.with_origin(parse_modules(l.value)); }},
    {"modules", "manage", InDoubt::itself, [](L l) {
        l.config.manage_modules = l.with_origin(parse_boolean_or_auto(l.value)); }},

    {"restart", "services", InDoubt::itself, [](L l) {
        l.config.restart_services = l.with_origin(parse_list(l.value, "_-.:@\\", "unit name")); }},
};
// clang-format on

constexpr std::string_view section_kinds = "description device group soft modules restart";
constexpr std::string_view list_keys = "placeholders ports firmware limits extra skip services";

// With no section, every key does.
bool belongs(const Key& key, std::string_view section) {
    return section.empty() || key.section == section || (key.section == "device" && section == "group");
}

std::vector<std::string_view> keys_of(std::string_view section) {
    std::vector<std::string_view> names;
    for (const Key& key : keys)
        if (belongs(key, section))
            names.push_back(key.name);
    return names;
}

const Key* find_key(std::string_view section, std::string_view name) {
    for (const Key& key : keys)
        if (key.name == name && belongs(key, section))
            return &key;
    return nullptr;
}

// Outside a group, it shows that a group's header was lost or mistyped.
bool is_key_of_a_group(const IniLine& line) {
    const Key* key = find_key("", line.name);
    return key != nullptr && key->section == "group";
}

// Lays the lines of one file over the configuration.
class FileParser {
public:
    explicit FileParser(Config& config) : config_(config) {}

    void take(const IniLine& line, const std::string& origin) {
        using Kind = IniLine::Kind;
        const bool is_header = line.kind == Kind::section || line.kind == Kind::bad_section;
        if (is_header) {
            const auto parts = words(line.name);
            kind_ = closest(lower(parts.empty() ? "" : parts[0]), words(section_kinds));
            open_ = false;
        }
        try {
            if (line.kind == Kind::section)
                open_section(line.name, origin);
            else if (line.kind != Kind::setting)
                throw InputError(line.value);
            else if (!open_ && put_in_doubt_by(line) == InDoubt::descriptions)
                config_.descriptions_in_doubt = true;
            else if (open_ || (is_key_of_a_group(line) && kind_ != "group"))
                set_key(line, origin);
        } catch (const InputError& error) {
            const ErrorCost cost =
                is_header ? ErrorCost{line.kind == Kind::bad_section, kind_ == "group"} : spoil(line);
            config_.add_error(cat(origin, ": ", error.what()), cost);
        }
    }

private:
    void open_section(std::string_view header, const std::string& origin) {
        const std::size_t end = std::min(header.find_first_of(whitespace), header.size());
        const std::string kind = lower(header.substr(0, end));
        const std::string_view argument = without_quotes(trim(header.substr(end)));
        if (kind != kind_ || kind.empty())
            throw InputError(cat("unknown section ", quote(kind.substr(0, 60)),
                                 kind_.empty() ? "; the sections are " + join(words(section_kinds), ", ")
                                               : suggestion(kind, words(section_kinds))));
        if (kind == "device")
            open_device(argument, origin);
        else if (kind == "group")
            open_group(argument, origin);
        else if (kind == "soft")
            open_soft(argument, origin);
        else if (!argument.empty())
            throw InputError(cat('[', kind, "] takes no selector, found ", quote(argument.substr(0, 60))));
        open_ = true;
    }

    void open_device(std::string_view selector, const std::string& origin) {
        if (selector.empty())
            throw InputError("[device] needs a selector, as in [device mlx5_0]");
        config_.devices.push_back({.selector = parse_device_selector(selector), .origin = origin});
        if (is_comma_list(config_.devices.back().selector))
            config_.add_warning(cat(origin, ": ", quote(selector.substr(0, 60)),
                                    " can never match, as commas join conditions; use a glob, or a section for each"));
    }

    void open_group(std::string_view name, const std::string& origin) {
        if (name.empty())
            throw InputError("[group] needs a name, as in [group compute]");
        if (config_.group_sections.size() == max_named_sections)
            throw InputError(cat("more than the limit of ", max_named_sections, " [group] sections"));
        config_.group_sections.push_back({parse_word(name, "a group's name", max_group_name_size), origin});
        config_.devices.push_back({.group = config_.group_sections.size() - 1, .origin = origin});
    }

    void open_soft(std::string_view name, const std::string& origin) {
        if (name.empty())
            throw InputError("[soft] needs a device name, as in [soft rxe0]");
        std::vector<SoftDevice>& all = config_.soft_devices;
        const auto known = std::ranges::find(all, name, &SoftDevice::name);
        if (known != all.end())
            std::rotate(known, known + 1, all.end());
        else if (all.size() == max_named_sections)
            throw InputError(cat("more than the limit of ", max_named_sections, " [soft] sections"));
        else
            all.push_back({.name = parse_device_name(name, false), .origin = origin});
    }

    void set_key(const IniLine& line, const std::string& origin) {
        if (const Key* key = kind_.empty() ? nullptr : find_key(kind_, line.name))
            return key->set({config_, line.name, line.value, origin});
        std::string hint;
        if (const Key* key = find_key("", line.name))
            hint = cat("; it belongs in [", key->section, key->section == "device" ? " SELECTOR" : "",
                       key->section == "group" || key->section == "soft" ? " NAME]" : "]");
        if (kind_.empty())
            throw InputError(
                cat("key ", quote(line.name), " stands ", open_ ? "before any" : "in no valid", " section", hint));
        if (hint.empty())
            hint = suggestion(line.name, keys_of(kind_));
        if (hint.empty() && kind_ == "group" && !line.name.empty() && is_digit(line.name[0]))
            hint = "; indent the line if it goes on with a list";
        throw InputError(cat("unknown key ", quote(line.name), " in [", kind_, ']',
                             hint.empty() ? "; its keys are " + join(keys_of(kind_), ", ") : hint));
    }

    // A misspelled or misplaced key counts as the one that was meant.
    InDoubt put_in_doubt_by(const IniLine& line) const {
        for (const std::string_view section : {std::string_view(kind_), std::string_view()})
            if (const Key* key = find_key(section, line.name))
                return key->in_doubt;
        if (const Key* key = find_key(kind_, closest(line.name, keys_of(kind_))))
            return key->in_doubt;
        if (kind_ == "group")
            return InDoubt::members;
        // What is no setting at all may be a header that lost its bracket.
        const bool harmless = line.kind == IniLine::Kind::setting && contains(words("soft modules restart"), kind_);
        return harmless ? InDoubt::itself : InDoubt::descriptions;
    }

    ErrorCost spoil(const IniLine& line) {
        const InDoubt in_doubt = put_in_doubt_by(line);
        if (open_ && kind_ == "group" && in_doubt == InDoubt::members)
            config_.group_sections.back().broken = true;
        if (open_ && kind_ == "soft")
            config_.soft_devices.back().broken = true;
        return {in_doubt == InDoubt::descriptions,
                (kind_ == "group" && in_doubt != InDoubt::itself) || is_key_of_a_group(line)};
    }

    Config& config_;
    // Of a misspelled header, the kind that was meant.
    std::string kind_;
    // Not after a bad header, whose keys must not land in the section before it.
    bool open_ = true;
};

void add_message(Strings& messages, const std::string& message, std::string_view what) {
    if (messages.size() < max_errors)
        messages.push_back(message);
    else if (messages.size() == max_errors)
        messages.push_back(cat("too many ", what, "; the rest are not shown"));
}

void add_config_file(const ConfigFile& file, Config& config) {
    if (file.error)
        config.add_error(*file.error, {.descriptions = true, .unread = true});
    parse_config(file.text, file.name, config);
}

} // namespace

void Config::add_error(const std::string& error, ErrorCost cost) {
    add_message(errors, error, "errors");
    if (cost.groups || cost.unread)
        add_message(group_errors, error, "errors");
    if (cost.unread)
        add_message(unread_errors, error, "errors");
    descriptions_in_doubt = descriptions_in_doubt || cost.descriptions;
}

void Config::add_warning(const std::string& warning) {
    add_message(warnings, warning, "warnings");
}

void parse_config(std::string_view text, const std::string& file, Config& config) {
    if (contains(text, '\0'))
        return config.add_error(file + ":1: the file has NUL bytes, as UTF-16 does; save it as UTF-8",
                                {.descriptions = true, .unread = true});
    FileParser parser(config);
    for (const IniLine& line : parse_ini(text, keys_of(""), words(list_keys))) {
        const std::string origin = cat(file, ':', line.number);
        if (config.devices.size() > max_device_sections)
            return config.add_error(cat(origin, ": past the limit of ", max_device_sections, " [device] sections"),
                                    {.descriptions = true, .unread = true});
        parser.take(line, origin);
    }
}

Config read_config(const Root& root) {
    return parse_config_files(root, read_config_files(root));
}

Config parse_config_files(const Root& root, const std::vector<ConfigFile>& files) {
    Config config;
    for (const ConfigFile& file : files)
        add_config_file(file, config);
    if (std::ranges::any_of(config.group_sections, [](const Group& group) { return group.machine.has_value(); }))
        config.machine = read_machine(root);
    resolve_config(config);
    return config;
}

Config check_named_files(const Strings& paths) {
    Config written;
    written.is_excerpt = true;
    for (const std::string& path : paths)
        add_config_file(read_named_file(path), written);

    std::set<std::string> machines;
    for (const Group& section : written.group_sections)
        if (section.machine)
            machines.insert(section.machine->value.begin(), section.machine->value.end());

    Config checked = written;
    resolve_config(checked);
    // Some errors, such as two adapters with one name, show only among the sections that apply together.
    for (const std::string& machine : machines) {
        Config there = written;
        there.machine = machine;
        resolve_config(there);
        for (const std::string& error : there.errors)
            if (!contains(checked.errors, error))
                checked.add_error(error, {});
    }
    return checked;
}

} // namespace rdma_stack
