#include "host/modules/outdated_modules.h"

#include "base/retry.h"
#include "host/modules/module_files.h"
#include "host/modules/module_options.h"
#include "host/rdma/devices.h"

namespace rdma_stack {
namespace {

DriverModules read_drivers(const Root& root, const std::vector<LoadedModule>& loaded) {
    const Strings stack = with_holders(loaded, {"ib_core"});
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
    return drivers;
}

} // namespace

OutdatedModules read_outdated_modules(const Root& root) {
    const std::vector<LoadedModule> loaded = read_loaded_modules(root);
    if (find_module(loaded, "ib_core") == nullptr)
        return {};
    const DriverModules drivers = read_drivers(root, loaded);
    const Strings candidates = modules_in_scope(drivers, Scope::hardware, [](const std::string&) { return true; });

    const ModuleFiles files(root);
    OutdatedModules outdated;
    Strings replaced;
    for (const std::string& module : candidates)
        attempt(outdated.errors, [&] {
            if (const std::optional<bool> answer = files.is_replaced(module); !answer)
                outdated.unchecked.push_back(module);
            else if (*answer)
                replaced.push_back(module);
        });
    std::vector<ChangedOption> options;
    attempt(outdated.errors, [&] { options = read_changed_options(root, candidates); });
    const auto is_outdated = [&](const std::string& module) {
        return contains(replaced, module) || std::ranges::count(options, module, &ChangedOption::module) > 0;
    };

    for (const Scope scope : {Scope::driver, Scope::stack, Scope::hardware}) {
        for (const std::string& module : modules_in_scope(drivers, scope, is_outdated)) {
            if (is_outdated(module) && !contains(outdated.names, module)) {
                outdated.names.push_back(module);
                outdated.scope = scope;
            }
        }
    }
    std::erase_if(replaced, [&](const std::string& module) { return !contains(outdated.names, module); });
    if (!replaced.empty())
        outdated.reasons.push_back("these modules were replaced on disk after they were loaded: " +
                                   join(replaced, " "));
    for (const ChangedOption& option : options)
        if (contains(outdated.names, option.module))
            outdated.reasons.push_back(option.text());
    return outdated;
}

} // namespace rdma_stack
