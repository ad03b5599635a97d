#pragma once

#include "host/modules/loaded_modules.h"

namespace rdma_stack {

// A PCI function or an auxiliary device, and the driver that is bound to it.
struct BusDevice {
    // Both are resolved paths in sysfs. The driver's is empty if there is none.
    std::string path;
    std::string driver;
    std::string module;
    // The paths of its virtual functions and sub-functions, which vanish when it is unbound.
    Strings functions;
    int virtual_functions = 0;
    // Only in a job: what is only compared, with keys for people.
    Parameters facts;

    std::string_view name() const { return base_name(path); }
};

BusDevice read_bus_device(const Root& root, const std::string& path);
int count_virtual_functions(const Root& root, const std::string& path);
// Those that sysfs shows.
void add_bus_device_facts(const Root& root, BusDevice& device);
// Paths. A core driver puts auxiliary devices right below its function, with names like mlx5_core.rdma.0.
Strings auxiliary_children(const Root& root, const std::string& path);
// The paths of the drivers that a module has registered, and of the devices bound to one.
Strings drivers_of(const Root& root, const std::string& module);
Strings devices_bound_to(const Root& root, const std::string& driver);

// On the live host. Each does nothing if it is already so, and throws Error.
void unbind_device(const Root& root, const BusDevice& device);
void bind_device(const Root& root, const BusDevice& device);
void create_virtual_functions(const Root& root, const BusDevice& device);

} // namespace rdma_stack
