#include "inspect/module_facts.h"

#include "base/error.h"
#include "base/log.h"
#include "host/modules/module_files.h"
#include "host/modules/openibd.h"

namespace rdma_stack {
namespace {

// openibd has lists of its own, and knows only mlx.
std::vector<WantedModule> plan_for_openibd(const Root& root, Config config, Hardware hardware) {
    config.manage_modules.value = true;
    hardware.site_lists.clear();
    std::erase_if(hardware.drivers, [](const BoundDriver& bound) { return !bound.core.driver.starts_with("mlx"); });
    for (std::string& module : read_modules_that_openibd_skips(root))
        if (!contains(config.extra_modules.value, module))
            config.skip_modules.value.push_back(std::move(module));
    return plan_modules(config, hardware);
}

// A copy may hold only the parameters of a few modules.
bool lists_loaded_modules(const Root& root) {
    if (root.exists("/proc/modules"))
        return true;
    const Strings names = root.list("/sys/module");
    return std::ranges::any_of(
        names, [&](const std::string& name) { return root.exists(cat("/sys/module/", name, "/initstate")); });
}

void read_state(const Root& root, ModuleFacts& module) {
    try {
        module.state = read_module_state(root, module.name);
        if (module.state == ModuleState::available || module.state == ModuleState::not_found)
            module.built_for = read_foreign_release(root, module.name);
    } catch (const Error& error) {
        log_debug(error.what());
    }
}

} // namespace

bool openibd_loads(const Config& config, const Hardware& hardware) {
    return hardware.openibd_enabled && !config.manage_modules.value.value_or(false);
}

std::vector<ModuleFacts> read_module_facts(const Root& root, const Config& config, const Hardware& hardware) {
    const bool can_tell = lists_loaded_modules(root);
    std::vector<ModuleFacts> modules;
    for (const WantedModule& wanted :
         openibd_loads(config, hardware) ? plan_for_openibd(root, config, hardware) : plan_modules(config, hardware)) {
        modules.push_back({wanted, contains(config.extra_modules.value, wanted.name)});
        if (can_tell)
            read_state(root, modules.back());
    }
    return modules;
}

} // namespace rdma_stack
