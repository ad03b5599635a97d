#include "host/modules/scopes.h"

namespace rdma_stack {

Strings DriverModules::rdma_drivers() const {
    Strings drivers = of_devices;
    for (const std::string& module : with_holders(loaded, {"ib_core"}))
        if (contains(on_buses, module) || module == "rdma_rxe" || module == "siw")
            drivers.push_back(module);
    return drivers;
}

Strings DriverModules::core_drivers() const {
    // A Mellanox card always has an RDMA half, so one without has failed. Another maker's, whose RDMA module is loaded
    // all the same, may be plain Ethernet, such as the management port.
    Strings cores = of_functions;
    const Strings drivers = rdma_drivers();
    for (const LoadedModule& module : loaded)
        if (module.name.starts_with("mlx") && contains(on_buses, module.name) && overlap(module.holders, drivers))
            cores.push_back(module.name);
    return cores;
}

Strings modules_in_scope(const DriverModules& drivers, Scope scope, const IsReplaced& is_replaced) {
    if (scope == Scope::driver)
        return with_holders(drivers.loaded, drivers.rdma_drivers());
    Strings modules = scope == Scope::hardware ? drivers.core_drivers() : Strings();
    modules.emplace_back("ib_core");
    modules = with_holders(drivers.loaded, modules);
    if (scope == Scope::stack)
        return modules;
    // A vendor's drivers come with helpers such as mlx_compat. After an upgrade those must go too.
    for (const LoadedModule& helper : drivers.loaded) {
        const bool only_ours =
            !helper.holders.empty() && std::cmp_equal(helper.references, helper.holders.size()) &&
            std::ranges::all_of(helper.holders, [&](const std::string& holder) { return contains(modules, holder); });
        if (only_ours && !contains(modules, helper.name) && !contains(drivers.on_buses, helper.name) &&
            is_replaced(helper.name))
            modules.push_back(helper.name);
    }
    return with_holders(drivers.loaded, modules);
}

} // namespace rdma_stack
