#pragma once

#include "base/retry.h"
#include "restart/restore/recovery.h"

namespace rdma_stack {

// Each does all that it can, and returns what it could not do, with the cause.

// Names, descriptions and namespaces of the hardware adapters. Waits that long for them to appear.
Strings restore_adapters(Recovery& host, Milliseconds patience);
// One whose link a manager has yet to make is left for later, unless `all` is set.
Strings restore_software_devices(Recovery& host, bool all);
Strings restore_settings(Recovery& host);
// Without `all`, these leave to NetworkManager and networkd what is theirs.
Strings restore_links(Recovery& host, Milliseconds patience, bool all);
Strings restore_entries(Recovery& host, bool all);
void await_managers(Recovery& host, Milliseconds patience);

// The links that a manager configures, and those that cannot be configured before it has.
std::set<LinkId> managed_links(const Job& job, std::string_view manager);

} // namespace rdma_stack
