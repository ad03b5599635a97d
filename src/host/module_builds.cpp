#include "host/module_builds.h"

#include "host/kmod.h"
#include "host/modules.h"

namespace rdma_stack {
namespace {

constexpr std::size_t index_limit = 16 << 20;

void release_module_info(kmod_list* list) {
    KMOD(kmod_module_info_free_list)(list);
}

// Each line of modules.dep starts "kernel/drivers/x/name.ko.xz:".
std::optional<std::string> module_file(const Root& root, const std::string& directory, const std::string& module) {
    const std::string index = root.read(directory + "/modules.dep", index_limit).value_or("");
    for (const std::string_view line : split(index, '\n')) {
        const std::string_view path = line.substr(0, line.find(':'));
        if (module_name(split(base_name(path), '.')[0]) == module)
            return path.starts_with('/') ? std::string(path) : cat(directory, '/', path);
    }
    return std::nullopt;
}

std::optional<std::string> release_in_vermagic(const Root& root, const std::string& file) {
    const KmodContext context = open_kmod(root);
    const std::string path = root.outside(root.resolve(file).value_or("/missing"));
    KmodModule module;
    Handle<kmod_list, release_module_info> info;
    if (KMOD(kmod_module_new_from_path)(context.get(), path.c_str(), Out(module)) < 0)
        return std::nullopt;
    KMOD(kmod_module_get_info)(module.get(), Out(info));
    for (kmod_list* entry = info.get(); entry != nullptr; entry = KMOD(kmod_list_next)(info.get(), entry))
        if (std::string_view(KMOD(kmod_module_info_get_key)(entry)) == "vermagic")
            return std::string(split(KMOD(kmod_module_info_get_value)(entry), ' ')[0]);
    return std::nullopt;
}

} // namespace

std::optional<std::string> read_foreign_release(const Root& root, const std::string& module) {
    const auto running = root.value("/proc/sys/kernel/osrelease");
    if (!running)
        return std::nullopt;
    if (const auto file = module_file(root, modules_directory(root), module_name(module))) {
        const auto release = release_in_vermagic(root, *file);
        return release == running ? std::nullopt : release;
    }
    // A support bundle may just lack the running kernel's index.
    if (!root.live() && !root.exists(modules_directory(root) + "/modules.dep"))
        return std::nullopt;
    Strings releases = root.list("/lib/modules");
    std::reverse(releases.begin(), releases.end());
    for (const std::string& release : releases)
        if (module_file(root, "/lib/modules/" + release, module_name(module)))
            return release;
    return std::nullopt;
}

} // namespace rdma_stack
