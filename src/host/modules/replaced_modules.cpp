#include "host/modules/replaced_modules.h"

#include "base/retry.h"
#include "host/modules/loaded_modules.h"
#include "host/modules/module_files.h"
#include "host/rdma/devices.h"

namespace rdma_stack {

ReplacedModules read_replaced_modules(const Root& root) {
    const std::vector<LoadedModule> loaded = read_loaded_modules(root);
    const Strings stack = with_holders(loaded, {"ib_core"});
    if (stack.empty())
        return {};
    // The drivers of the adapters' functions, such as mlx5_core, and the RDMA drivers, such as mlx5_ib.
    Strings cores, drivers{"rdma_rxe", "siw"};
    for (const std::string& device : list_devices(root))
        if (const auto core = root.link_name(device_path(device, "device/driver/module")))
            cores.push_back(*core);
    const Strings above_cores = with_holders(loaded, cores);
    for (const std::string& module : stack)
        if (contains(above_cores, module) || !root.list(cat("/sys/module/", module, "/drivers")).empty())
            drivers.push_back(module);
    drivers = with_holders(loaded, drivers);

    const ModuleFiles files(root);
    ReplacedModules replaced;
    std::size_t widest = 0;
    for (const LoadedModule& module : loaded) {
        // A vendor's ib_core stands on a helper, such as mlx_compat, that nothing else uses.
        const bool is_helper =
            contains(module.holders, "ib_core") && std::ranges::all_of(module.holders, [&](const std::string& holder) {
                return contains(stack, holder) || contains(above_cores, holder) || holder.starts_with("mlx");
            });
        const bool is_beneath = is_helper || contains(cores, module.name);
        const std::size_t scope = contains(drivers, module.name) ? 0 : contains(stack, module.name) ? 1 : 2;
        try_to([&] {
            if ((scope < 2 || is_beneath) && files.is_replaced(module.name)) {
                replaced.names.push_back(module.name);
                widest = std::max(widest, scope);
            }
        });
    }
    replaced.scope = words("driver stack hardware")[widest];
    return replaced;
}

} // namespace rdma_stack
