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
        for (const std::string& error : config.group_errors)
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
    if (!section.machine || !config.machine)
        return !section.machine;
    // A product name may have brackets, as "ThinkSystem SR650 -[7X06CTO1WW]-" does.
    const std::string product = lower(*config.machine);
    return std::ranges::any_of(section.machine->value, [&](const std::string& line) {
        return lower(line) == product || glob_matches(lower(line), product);
    });
}

const Group* find_group(const Config& config, std::string_view name) {
    for (const Group& group : config.groups)
        if (group.name == name)
            return &group;
    return nullptr;
}

void bind_groups(const Root& root, std::span<Selector> selectors) {
    const auto may_name_a_group = [&](const Selector& selector) {
        return std::ranges::any_of(selector.conditions, [&](const Condition& condition) {
            return condition.is_named_group() || is_unknown_word(root, condition);
        });
    };
    if (std::ranges::any_of(selectors, may_name_a_group))
        bind_groups(root, read_config(root), selectors);
}

void bind_groups(const Root& root, const Config& config, std::span<Selector> selectors) {
    for (Selector& selector : selectors) {
        for (Condition& condition : selector.conditions) {
            if (condition.is_named_group())
                bind(condition, config);
            else if (find_group(config, condition.text) != nullptr && is_unknown_word(root, condition))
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

} // namespace rdma_stack
