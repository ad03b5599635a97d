#pragma once

#include "config/config.h"
#include "restart/capture/job.h"

namespace rdma_stack {

// Of every namespace, without what is costly to read.
std::vector<Adapter> read_adapters(NetNamespaces& namespaces);

// Fills in their facts and setting files. It leaves among the active ports only those that a job can use.
void read_facts(NetNamespaces& namespaces, std::vector<Adapter>& adapters);

// On the live host.
void read_facts(const Root& root, std::vector<BusDevice>& devices);

// What the configuration says of it. That does not reach into a container.
DeviceSettings read_declared(const Root& root, const Config& config, const Adapter& adapter);
// Whether it is in a container, and its name means another device in the host's namespace, which we must be in.
bool has_namesake_in_host(const Root& root, const Adapter& adapter);
SettingsSnapshot read_settings(NetNamespaces& namespaces, const Adapter& adapter);

// Those that vanish with the links, and that nothing else puts back.
std::vector<PlacedEntry> affected_entries(const std::vector<Link>& links, const std::vector<PlacedEntry>& entries);

// Adds to a job the parameters, settings, addresses and routes of what it takes away.
// Returns what it could not learn, and so cannot put back.
Strings capture(const Config& config, NetNamespaces& namespaces, Job& job);

} // namespace rdma_stack
