#pragma once

#include "config/config.h"

namespace rdma_stack {

// The DMI product name.
std::optional<std::string> read_machine(const Root& root);
bool is_for_this_machine(const Group& section, const Config& config);
// One of this machine's, or null.
const Group* find_group(const Config& config, std::string_view name);
// The errors that leave it unknown what this host should have. An unread file counts only if another has a group, so
// that it does not fail a site that uses none.
Strings errors_that_hide_groups(const Config& config);

// Gives each selector the entries of the groups that it names. It reads the configuration only if one may name a group.
// Throws InputError for an unknown group, or one whose ports an error hides.
void bind_groups(const Root& root, std::span<Selector> selectors);
// Nothing if some section declares it.
std::optional<std::string> unknown_group_error(const Config& config, const std::string& name);

struct GroupEntry {
    std::string text;
    // Empty if what the entry stands for is missing.
    std::vector<PortId> ports;
    // Why it can never find one.
    std::optional<std::string> hint;
};

struct GroupPorts {
    const Group* group = nullptr;
    std::vector<GroupEntry> entries;
};

// For each of this machine's groups.
std::vector<GroupPorts> read_group_ports(const Root& root, const Config& config);

} // namespace rdma_stack
