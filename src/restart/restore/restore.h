#pragma once

#include "base/retry.h"
#include "restart/capture/job.h"

#include <set>

namespace rdma_stack {

// These work on the live host. Each does all that it can, and returns what it could not do, with the cause.

// The job without what belonged to containers that have ended since.
Job without_ended_namespaces(Job job, const NetNamespaces& namespaces);

// Names, descriptions and namespaces of the hardware adapters. Waits that long for them to appear.
Strings restore_adapters(const Job& job, NetNamespaces& namespaces, Milliseconds patience);
// One whose link a manager has yet to make is left for later, unless `all` is set.
Strings restore_software_devices(const Job& job, NetNamespaces& namespaces, bool all);

// The links that a manager configures, and those that cannot be configured before it has.
std::set<LinkId> managed_links(const Job& job, std::string_view manager);
// Whether a link that a driver makes is not there.
bool lacks_port(const Job& job, NetNamespaces& namespaces);
// Without `all`, it leaves to NetworkManager and networkd what is theirs.
Strings restore_links(const Job& job, NetNamespaces& namespaces, Milliseconds patience, bool all);
Strings restore_entries(const Job& job, NetNamespaces& namespaces, bool all);
void await_managers(const Job& job, NetNamespaces& namespaces, Milliseconds patience);

// These only read. Each line names one thing that is not as it was.
Strings missing_state(const Job& job, NetNamespaces& namespaces);
// Of the hardware.
Strings absent_adapters(const Job& job, NetNamespaces& namespaces);
Strings inactive_ports(const Job& job, NetNamespaces& namespaces);
Strings lost_storage(const Job& job);
Strings changed_parameters(const Job& job);

} // namespace rdma_stack
