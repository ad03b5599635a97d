#include "host/modules/replaced_modules.h"

#include "base/retry.h"
#include "host/modules/module_files.h"
#include "host/modules/scopes.h"
#include "host/rdma/devices.h"

namespace rdma_stack {

ReplacedModules read_replaced_modules(const Root& root) {
    const std::vector<LoadedModule> loaded = read_loaded_modules(root);
    const Strings stack = with_holders(loaded, {"ib_core"});
    if (stack.empty())
        return {};
    DriverModules drivers{loaded};
    for (const std::string& device : list_devices(root))
        if (const auto core = root.link_name(device_path(device, "device/driver/module")))
            drivers.of_functions.push_back(*core);
    for (const std::string& module : with_holders(loaded, drivers.of_functions))
        if (contains(stack, module))
            drivers.of_devices.push_back(module);
    for (const LoadedModule& module : loaded)
        if ((contains(stack, module.name) || overlap(module.holders, stack)) &&
            !root.list(cat("/sys/module/", module.name, "/drivers")).empty())
            drivers.on_buses.push_back(module.name);

    const ModuleFiles files(root);
    const auto is_replaced = [&](const std::string& module) {
        bool answer = false;
        try_to([&] { answer = files.is_replaced(module); });
        return answer;
    };
    ReplacedModules replaced;
    Strings seen;
    for (const Scope scope : {Scope::driver, Scope::stack, Scope::hardware}) {
        for (const std::string& module : modules_in_scope(drivers, scope, is_replaced)) {
            if (!contains(seen, module) && is_replaced(seen.emplace_back(module))) {
                replaced.names.push_back(module);
                replaced.scope = scope_name(scope);
            }
        }
    }
    return replaced;
}

} // namespace rdma_stack
