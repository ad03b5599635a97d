#pragma once

#include "host/modules/module_files.h"
#include "restart/assess/stack.h"

namespace rdma_stack {

// rdma-stack-restart(8) explains them.
inline constexpr std::string_view forceable_ids[] = {
    "process",     "service",           "storage", "kernel-user",   "outside-module",
    "busy-module", "virtual-functions", "ssh",     "default-route", "cannot-restore"};
inline constexpr std::string_view unforceable_ids[] = {"root-file-system", "module-file", "module-version",
                                                       "module-signature", "scope",       "running",
                                                       "pending",          "hung-call",   "device-name"};

struct Obstacle {
    std::string id;
    std::string message;
    std::string advice;

    bool forceable() const { return contains(forceable_ids, id); }
    bool gives_way_to(const Force& force) const { return forceable() && (force.all || contains(force.ids, id)); }
};

// The units that hold the job's devices and that --stop-services may stop. `configured` is [restart] services.
Strings stoppable_units(const Job& job, const Stack& stack, const Uses& uses, const Strings& configured);

// Processes in the job's units are none.
std::vector<Obstacle> use_obstacles(const Job& job, const Stack& stack, const Uses& uses, const Strings& configured);

// The storage that the job would cut off.
std::vector<const StorageUse*> affected_storage(const Job& job, const Stack& stack, const Uses& uses);

// What carries traffic and could not be put back.
std::vector<Obstacle> restore_obstacles(const Job& job, const Stack& stack, NetNamespaces& namespaces);

using FileOf = std::function<const ModuleFile&(const std::string& module)>;

// What could not be restarted, or could not come back.
std::vector<Obstacle> return_obstacles(const Job& job, const Stack& stack, const FileOf& file_of,
                                       bool signatures_wanted);

} // namespace rdma_stack
