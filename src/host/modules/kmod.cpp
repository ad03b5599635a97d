#include "host/modules/kmod.h"

#include "host/modules/modules.h"

namespace rdma_stack {

KmodContext open_kmod(const Root& root) {
    KmodContext context;
    if (root.live()) {
        context.reset(kmod_new(nullptr, nullptr));
    } else {
        const auto real = [&](std::string_view path) { return root.outside(root.resolve(path).value_or("/missing")); };
        Strings directories;
        for (const char* top : {"/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib"})
            directories.push_back(real(cat(top, "/modprobe.d")));
        std::vector<const char*> paths(directories.size() + 1, nullptr);
        std::transform(directories.begin(), directories.end(), paths.begin(), [](auto& path) { return path.c_str(); });
        context.reset(kmod_new(real(modules_directory(root)).c_str(), paths.data()));
    }
    if (!context)
        throw Error("cannot read the module configuration in modprobe.d");
    // Its own messages would bypass our log, and every failure also comes back as a result.
    kmod_set_log_priority(context.get(), 0);
    return context;
}

std::vector<KmodModule> kmod_modules(const KmodModuleList& list) {
    std::vector<KmodModule> modules;
    for (kmod_list* entry = list.get(); entry != nullptr; entry = kmod_list_next(list.get(), entry))
        modules.emplace_back(kmod_module_get_module(entry));
    return modules;
}

KmodModule indexed_module(const KmodContext& context, const std::string& name) {
    KmodModule module;
    kmod_module_new_from_name(context.get(), name.c_str(), Out(module));
    if (module && kmod_module_get_path(module.get()) == nullptr)
        module.reset();
    return module;
}

std::vector<KmodModule> look_up_module(const KmodContext& context, const std::string& name) {
    KmodModuleList list;
    kmod_module_new_from_lookup(context.get(), name.c_str(), Out(list));
    return kmod_modules(list);
}

} // namespace rdma_stack
