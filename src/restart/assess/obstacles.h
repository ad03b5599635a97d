#pragma once

#include "host/modules/module_files.h"
#include "restart/assess/stack.h"

namespace rdma_stack {

struct Obstacle {
    // One of those in docs/restart.md.
    std::string id;
    std::string message;
    std::string advice;
    // Whether --force goes past it.
    bool forceable = true;
};

// The units that hold the job's devices and that --stop-services may stop. `configured` is [restart] services.
Strings stoppable_units(const Job& job, const Stack& stack, const Uses& uses, const Strings& configured);

// Processes in the job's units are none.
std::vector<Obstacle> use_obstacles(const Job& job, const Stack& stack, const Uses& uses, const Strings& configured);

// The storage that the job would cut off.
std::vector<const StorageUse*> affected_storage(const Job& job, const Stack& stack, const Uses& uses);

using FileOf = std::function<const ModuleFile&(const std::string& module)>;

// What could not be restarted, or could not come back.
std::vector<Obstacle> return_obstacles(const Job& job, const Stack& stack, const FileOf& file_of,
                                       bool signatures_wanted);

} // namespace rdma_stack
