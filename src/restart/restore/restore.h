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
// DCB, and the settings of virtual functions. The links must have been found.
Strings restore_driver_settings(Recovery& host);
// Gives functions that were just made their settings, and binds those anew whose driver has read another address.
void set_up_new_functions(Recovery& host, const BusDevice& parent);
// The helper's own pass, in two parts: the hooks come when all else is back. The second returns when they have ended.
Strings apply_without_hooks(const Root& root);
Strings run_site_hooks(Recovery& host);
// Without `all`, these leave to NetworkManager and networkd what is theirs.
Strings restore_links(Recovery& host, Milliseconds patience, bool all);
Strings restore_entries(Recovery& host, bool all);
void await_managers(Recovery& host, Milliseconds patience);

// The links that a manager configures, and those that cannot be configured before it has.
std::set<LinkId> managed_links(const Job& job, std::string_view manager);

} // namespace rdma_stack
