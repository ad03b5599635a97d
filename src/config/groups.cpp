#include "config/groups.h"

#include "base/error.h"
#include "select/matcher.h"

namespace rdma_stack {
namespace {

using Kind = Condition::Kind;

// It may be a group's name without the @.
bool is_unknown_word(const Root& root, const Condition& condition) {
    return condition.kind == Kind::word && !root.exists(device_path(condition.text, "")) &&
           links_named_by(root, condition).empty();
}

void bind(Condition& condition, const Config& config) {
    // The header of a group that seems unknown may be among the errors.
    const auto unknown = unknown_group_error(config, condition.text);
    if (unknown || contains(config.broken_groups, condition.text)) {
        std::string message = unknown.value_or(cat("group ", condition.text, " has a mistake"));
        for (const Strings* errors : {&config.group_errors, &config.unread_errors})
            for (const std::string& error : *errors)
                append(message, '\n', error);
        throw InputError(message);
    }
    if (const Group* group = find_group(config, condition.text)) {
        condition.entries = std::make_shared<const std::vector<Selector>>(group->ports->value);
        condition.number = group->count ? group->count->value : 0;
    }
}

} // namespace

std::optional<std::string> read_machine(const Root& root) {
    return root.value("/sys/class/dmi/id/product_name");
}

bool is_for_this_machine(const Group& section, const Config& config) {
    return !section.machine || (config.machine && glob_matches(lower(section.machine->value), lower(*config.machine)));
}

const Group* find_group(const Config& config, std::string_view name) {
    for (const Group& group : config.groups)
        if (group.name == name)
            return &group;
    return nullptr;
}

Strings errors_that_hide_groups(const Config& config) {
    Strings errors = config.group_errors;
    if (!config.group_sections.empty())
        errors.insert(errors.end(), config.unread_errors.begin(), config.unread_errors.end());
    return errors;
}

void bind_groups(const Root& root, std::span<Selector> selectors) {
    std::optional<Config> config;
    for (Selector& selector : selectors) {
        for (Condition& condition : selector.conditions) {
            if (!condition.is_named_group() && !is_unknown_word(root, condition))
                continue;
            if (!config)
                config = read_config(root);
            if (condition.is_named_group())
                bind(condition, *config);
            else if (find_group(*config, condition.text) != nullptr)
                selector.hint = cat("did you mean ", quote('@' + condition.text), '?');
        }
    }
}

std::optional<std::string> unknown_group_error(const Config& config, const std::string& name) {
    std::vector<std::string_view> names;
    for (const Group& section : config.group_sections)
        if (section.name == name)
            return std::nullopt;
        else
            names.push_back(section.name);
    const std::string hint = suggestion(name, names);
    return cat("unknown group ", quote(name), hint.empty() ? "; no [group] section declares it" : hint);
}

std::vector<GroupPorts> read_group_ports(const Root& root, const Config& config) {
    std::vector<GroupPorts> groups;
    if (config.groups.empty())
        return groups;
    Matcher matcher(root, list_devices(root));
    for (const Group& group : config.groups) {
        GroupPorts& found = groups.emplace_back(GroupPorts{&group});
        for (const Selector& entry : group.ports->value)
            if (GroupEntry& each = found.entries.emplace_back(GroupEntry{entry.text, matcher.ports(entry)});
                each.ports.empty())
                each.hint = selector_hint(root, entry);
    }
    return groups;
}

} // namespace rdma_stack
