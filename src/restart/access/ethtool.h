#pragma once

#include "restart/access/links.h"

namespace rdma_stack {

// Every link has this one, unless the kernel is too old to report it.
inline constexpr const char* ethtool_features_key = "ethtool features";
// A set of flags is this, and then the names of those that are on.
inline constexpr std::string_view flags_prefix = "on:";

// Adds to their driver settings, in the network namespace that the process is in. They are only compared.
void add_ethtool_settings(const Root& root, const std::vector<Link*>& links);
bool has_feature(const Link& link, std::string_view name);

} // namespace rdma_stack
