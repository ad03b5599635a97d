#pragma once

#include "host/modules/loaded_modules.h"

#include <functional>

namespace rdma_stack {

// How much a restart reloads. Each includes the one before.
enum class Scope { driver, stack, hardware };
inline constexpr std::string_view scope_names[] = {"driver", "stack", "hardware"};

inline std::string_view scope_name(Scope scope) {
    return scope_names[static_cast<int>(scope)];
}

// The loaded modules, and which of them drive hardware.
struct DriverModules {
    const std::vector<LoadedModule>& loaded;
    // Those that have registered a bus driver, or are the RDMA half of a bound one.
    Strings on_buses;
    // Those of the RDMA devices, such as mlx5_ib, and those of the devices' functions, such as mlx5_core.
    Strings of_devices;
    Strings of_functions;

    // The last two, with those that have no device now, as after a probe that failed.
    Strings rdma_drivers() const;
    Strings core_drivers() const;
};

// Whether a module's file was replaced after it was loaded.
using IsReplaced = std::function<bool(const std::string& module)>;

// In the order to unload them.
Strings modules_in_scope(const DriverModules& drivers, Scope scope, const IsReplaced& is_replaced);

} // namespace rdma_stack
