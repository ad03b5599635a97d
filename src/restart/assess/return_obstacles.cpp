#include "restart/assess/affected.h"
#include "restart/assess/obstacles.h"

namespace rdma_stack {
namespace {

using Build = ModuleFile::Build;
using Presence = ModuleFile::Presence;

std::optional<Obstacle> unreachable_adapter(const Job& job, const Stack& stack, const Adapter& adapter) {
    const AdapterDriver driver = driver_of(stack, adapter);
    const bool can_rebind = adapter.is_software() || driver.rdma_half != nullptr;
    if (!job.by_device && driver.module.empty())
        return Obstacle{
            "scope", cat("no module drives ", adapter.name, ", so there is none to reload"),
            cat("restart the device itself: rdma-stack-restart ", can_rebind ? "" : "--scope=hardware ", adapter.name)};
    if (!job.by_device || can_rebind || !job.has_adapter(adapter.name, adapter.netns))
        return std::nullopt;
    if (driver.function == nullptr || driver.function->driver.empty())
        return Obstacle{"scope", cat(adapter.name, " is on no bus device that could be unbound"),
                        "leave out the selector to reload its driver"};
    if (job.scope == Scope::hardware)
        return std::nullopt;
    return Obstacle{
        "scope",
        cat("the driver of ", adapter.name, " can restart it only with its whole function, ", driver.function->name()),
        "add --scope=hardware, which also restarts its Ethernet ports, or leave out the selector"};
}

Obstacle missing_file(const std::string& module, const ModuleFile& file, const std::string& needed_by) {
    return {"module-file",
            cat(module, needed_by.empty() ? "" : ", which the new " + needed_by + " needs,",
                " could not be loaded again: ",
                file.path.empty() ? "the running kernel has no file for it" : file.path + " is gone or damaged"),
            "after a kernel upgrade, reboot; otherwise reinstall the module and run depmod"};
}

// A symbol that `file` was built against in another version.
std::string clashing_symbol(const ModuleFile& file, const ModuleFile::Versions& offered) {
    for (const auto& [symbol, version] : file.needs)
        if (const auto found = offered.find(symbol); found != offered.end() && found->second != version)
            return symbol;
    return "";
}

Obstacle version_clash(const std::string& module, const std::string& provider, const std::string& symbol) {
    return {"module-version",
            cat(module, " could not be loaded again: its version of the symbol ", symbol, " is not that of ", provider),
            cat("install a ", module, " that was built for this ", provider)};
}

Obstacle stale_providers(const Stack& stack, const std::string& module, const Strings& providers,
                         const FileOf& file_of) {
    const auto is_replaced = [&](const std::string& name) { return file_of(name).build == Build::other; };
    Obstacle obstacle{"module-version",
                      cat(module, " could not be loaded again: it was upgraded, and the old ", join(providers, ", "),
                          " would stay loaded, with the old symbol versions"),
                      ""};
    Strings left = providers;
    for (const Scope scope : {Scope::stack, Scope::hardware}) {
        for (const std::string& reloaded : modules_in_scope(driver_modules(stack), scope, is_replaced))
            std::erase(left, reloaded);
        obstacle.advice = left.empty() ? cat("use --scope=", scope_name(scope))
                                       : "reboot, since no scope can reload " + join(left, ", ");
        if (left.empty())
            break;
    }
    return obstacle;
}

std::optional<Obstacle> unloadable_module(const Job& job, const Stack& stack, const std::string& module,
                                          const FileOf& file_of, bool signatures_wanted) {
    const ModuleFile& file = file_of(module);
    if (file.presence == Presence::missing)
        return missing_file(module, file, "");
    if (file.build == Build::other && signatures_wanted && !file.is_signed)
        return Obstacle{"module-signature",
                        cat(module, " could not be loaded again: ", file.path, " is not signed with an enrolled key"),
                        "sign it with a key that this kernel trusts"};
    Strings stale;
    for (const std::string& name : file.depends) {
        const bool stays = !job.reloads(name) && find_module(stack.modules, name) != nullptr;
        // What is loaded fits together, so an unchanged file fits the loaded module whatever that one's file says.
        if (stays && file.build == Build::same)
            continue;
        const ModuleFile& provider = file_of(name);
        if (stays &&
            (provider.build == Build::other || (provider.presence == Presence::missing && file.build == Build::other)))
            stale.push_back(name);
        else if (!stays && !job.reloads(name) && provider.presence == Presence::missing)
            return missing_file(name, provider, module);
        if (const std::string symbol = clashing_symbol(file, provider.exports); !symbol.empty())
            return version_clash(module, name, symbol);
    }
    if (!stale.empty())
        return stale_providers(stack, module, stale, file_of);
    // The kernel's own versions are known through any file that is loaded as it is. Every module has this one.
    for (const LoadedModule& witness : stack.modules) {
        if (file.build != Build::other || file_of(witness.name).build != Build::same)
            continue;
        const ModuleFile::Versions& known = file_of(witness.name).needs;
        if (const auto layout = known.find("module_layout");
            layout != known.end() && !clashing_symbol(file, {*layout}).empty())
            return version_clash(module, "kernel", layout->first);
        break;
    }
    return std::nullopt;
}

} // namespace

std::vector<Obstacle> return_obstacles(const Job& job, const Stack& stack, const FileOf& file_of,
                                       bool signatures_wanted) {
    std::vector<Obstacle> all;
    for (const Adapter& adapter : stack.adapters)
        if (auto obstacle = unreachable_adapter(job, stack, adapter))
            all.push_back(std::move(*obstacle));
    for (const SavedModule& module : job.modules)
        if (auto obstacle = unloadable_module(job, stack, module.name, file_of, signatures_wanted))
            all.push_back(std::move(*obstacle));
    return all;
}

} // namespace rdma_stack
