#pragma once

#include "restart/assess/stack.h"

namespace rdma_stack {

// ib_core and all that holds it.
Strings stack_modules(const Stack& stack);

// What drives an adapter.
struct AdapterDriver {
    // Empty if it is built into the kernel.
    std::string module;
    // What to unbind to restart this adapter and leave Ethernet up. Null if the driver offers no such thing.
    const BusDevice* rdma_half = nullptr;
    const BusDevice* function = nullptr;
};

AdapterDriver driver_of(const Stack& stack, const Adapter& adapter);

DriverModules driver_modules(const Stack& stack);

// False for a module that merely uses the stack, such as nvidia_peermem or Lustre's.
bool belongs_to_stack(const Stack& stack, const std::string& module);

// These two give a job that lacks what is costly to read: parameters, link settings, addresses and routes.
Job reload_job(const Stack& stack, Scope scope, const IsReplaced& is_replaced);
Job rebind_job(const Stack& stack, Scope scope, const Strings& devices);

} // namespace rdma_stack
