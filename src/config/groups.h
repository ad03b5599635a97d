#pragma once

#include "config/config.h"

namespace rdma_stack {

// The DMI product name.
std::optional<std::string> read_machine(const Root& root);
bool is_for_this_machine(const Group& section, const Config& config);
// One of this machine's, or null.
const Group* find_group(const Config& config, std::string_view name);

// Gives each selector the entries of the groups that it names. It reads the configuration only if one may name a group.
// Throws InputError for an unknown group, or one whose ports an error hides.
void bind_groups(const Root& root, std::span<Selector> selectors);
void bind_groups(const Root& root, const Config& config, std::span<Selector> selectors);
// Nothing if some section declares it.
std::optional<std::string> unknown_group_error(const Config& config, const std::string& name);

} // namespace rdma_stack
