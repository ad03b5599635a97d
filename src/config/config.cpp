#include "config/config.h"

#include "base/error.h"
#include "config/files.h"
#include "config/format.h"
#include "config/ini.h"
#include "host/modules/modules.h"
#include "host/system/hostname.h"

namespace rdma_stack {
namespace {

// A wrong file in the configuration's place must not flood the log from every hook.
constexpr std::size_t max_errors = 20;

std::string parse_format(const std::string& value) {
    if (const auto cause = format_error(value))
        throw InputError(*cause);
    return value;
}

std::string parse_hostname(const std::string& value) {
    if (!value.empty() && !is_valid_hostname(value))
        throw InputError(cat(quote(value), " is no host name; use letters, digits, hyphens and dots"));
    if (!value.empty() && is_placeholder(value))
        throw InputError(cat(quote(value), " is never published; leave hostname out to use the host's own name"));
    return value;
}

bool parse_boolean(const std::string& value, std::string_view expected = "yes or no") {
    if (contains(words("yes true on 1"), lower(value)))
        return true;
    if (contains(words("no false off 0"), lower(value)))
        return false;
    throw InputError(cat("expected ", expected, ", found ", quote(value)));
}

std::optional<bool> parse_boolean_or_auto(const std::string& value) {
    return lower(value) == "auto" ? std::nullopt : std::optional(parse_boolean(value, "yes, no or auto"));
}

// Words of letters, digits and the given punctuation.
Strings parse_list(const std::string& value, std::string_view punctuation, std::string_view what) {
    const std::string allowed = cat("abcdefghijklmnopqrstuvwxyz0123456789", punctuation);
    Strings list;
    for (const std::string_view word : words(value, " \t,")) {
        if (word.starts_with('-') || lower(word).find_first_not_of(allowed) != std::string::npos)
            throw InputError(
                cat(quote(word.substr(0, 60)), " is no ", what, "; use letters, digits and ", punctuation));
        list.emplace_back(word);
    }
    return list;
}

Strings parse_modules(const std::string& value) {
    Strings modules = parse_list(value, "_-", "module name");
    for (std::string& name : modules)
        name = module_name(name);
    return modules;
}

using Text = const std::string&;

struct Key {
    std::string_view section;
    std::string_view name;
    void (*set)(Config& config, Text value, Text origin);
};

// clang-format off
constexpr Key keys[] = {
    {"description", "format", [](Config& c, Text value, Text origin) { c.format = {parse_format(value), origin}; }},
    {"description", "hostname", [](Config& c, Text value, Text origin) {
        c.hostname = {parse_hostname(value), origin}; }},
    {"description", "placeholders", [](Config& c, Text value, Text origin) {
        c.placeholders = {parse_list(value, "_-.*?[]()", "host name or glob"), origin}; }},
    {"device", "format", [](Config& c, Text value, Text origin) {
        c.devices.back().format = {parse_format(value), origin}; }},
    {"device", "manage", [](Config& c, Text value, Text origin) {
        c.devices.back().manage = {parse_boolean(value), origin}; }},
    {"modules", "extra", [](Config& c, Text value, Text origin) { c.extra_modules = {parse_modules(value), origin}; }},
    {"modules", "skip", [](Config& c, Text value, Text origin) { c.skip_modules = {parse_modules(value), origin}; }},
    {"modules", "manage", [](Config& c, Text value, Text origin) {
        c.manage_modules = {parse_boolean_or_auto(value), origin}; }},
    {"restart", "services", [](Config& c, Text value, Text origin) {
        c.restart_services = {parse_list(value, "_-.:@\\", "unit name"), origin}; }},
};
// clang-format on

// Returns the section's kind.
std::string open_section(std::string_view header, Config& config) {
    const std::size_t end = std::min(header.find_first_of(whitespace), header.size());
    std::string kind = lower(header.substr(0, end));
    std::string_view argument = trim(header.substr(end));
    const auto kinds = words("description device modules restart");
    if (!contains(kinds, kind)) {
        const std::string hint = suggestion(kind, kinds);
        throw InputError(cat("unknown section ", quote(kind.substr(0, 60)),
                             hint.empty() ? "; the sections are " + join(kinds, ", ") : hint));
    }
    if (argument.size() >= 2 && contains(std::string_view("\"'"), argument[0]) && argument.ends_with(argument[0]))
        argument = argument.substr(1, argument.size() - 2);
    if (kind == "device" && argument.empty())
        throw InputError("[device] needs a selector, as in [device mlx5_0]");
    if (kind == "device")
        config.devices.push_back({parse_device_selector(argument)});
    else if (!argument.empty())
        throw InputError(cat('[', kind, "] takes no selector, found ", quote(argument.substr(0, 60))));
    return kind;
}

void set_key(const std::string& section, const IniLine& line, const std::string& origin, Config& config) {
    std::vector<std::string_view> known;
    std::string home;
    for (const Key& key : keys) {
        if (key.section == section && key.name == line.name)
            return key.set(config, line.value, origin);
        if (key.section == section)
            known.push_back(key.name);
        else if (key.name == line.name && home.empty())
            home = cat("; it belongs in [", key.section, key.section == "device" ? " SELECTOR]" : "]");
    }
    if (section.empty())
        throw InputError(cat("key ", quote(line.name), " stands before any section", home));
    const std::string hint = home.empty() ? suggestion(line.name, known) : home;
    throw InputError(cat("unknown key ", quote(line.name), " in [", section, ']',
                         hint.empty() ? "; its keys are " + join(known, ", ") : hint));
}

void add_error(Config& config, const std::string& error) {
    if (config.errors.size() <= max_errors)
        config.errors.push_back(config.errors.size() < max_errors ? error : "too many errors; the rest are not shown");
}

} // namespace

void parse_config(std::string_view text, const std::string& file, Config& config) {
    using Kind = IniLine::Kind;
    // Nothing after a bad header, whose keys must not land in the section before it.
    std::optional<std::string> section = "";
    for (const IniLine& line : parse_ini(text)) {
        const std::string origin = cat(file, ':', line.number);
        try {
            if (line.kind == Kind::section || line.kind == Kind::bad_section)
                section.reset();
            if (line.kind == Kind::section)
                section = open_section(line.name, config);
            else if (line.kind != Kind::setting)
                throw InputError(line.value);
            else if (section)
                set_key(*section, line, origin, config);
        } catch (const InputError& error) {
            add_error(config, cat(origin, ": ", error.what()));
        }
    }
}

Config read_config(const Root& root) {
    Config config;
    for (const ConfigFile& file : read_config_files(root)) {
        if (file.error)
            add_error(config, *file.error);
        parse_config(file.text, file.name, config);
    }
    return config;
}

} // namespace rdma_stack
