#pragma once

#include "config/config.h"
#include "restart/capture/job.h"

namespace rdma_stack {

// Of every namespace, without what is costly to read.
std::vector<Adapter> read_adapters(NetNamespaces& namespaces);

// Fills in their facts. It leaves among the active ports only those that a job can use.
void read_facts(NetNamespaces& namespaces, std::vector<Adapter>& adapters);

SettingsSnapshot read_settings(NetNamespaces& namespaces, const Adapter& adapter);

// Those that vanish with the links, and that nothing else puts back.
std::vector<PlacedEntry> affected_entries(const std::vector<Link>& links, const std::vector<PlacedEntry>& entries);

// Adds to a job the parameters, settings, addresses and routes of what it takes away.
// Returns what it could not learn, and so cannot put back.
Strings capture(const Config& config, NetNamespaces& namespaces, Job& job);

} // namespace rdma_stack
