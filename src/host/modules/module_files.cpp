#include "host/modules/module_files.h"

#include "base/read_once.h"
#include "host/modules/kmod.h"
#include "host/modules/modules.h"

#include <fcntl.h>
#include <functional>

namespace rdma_stack {
namespace {

using Presence = ModuleFile::Presence;
using Build = ModuleFile::Build;

constexpr std::size_t index_limit = 64 << 20;
constexpr std::size_t module_limit = 1 << 30;

std::string read_index(const Root& root, const std::string& directory) {
    return root.read(directory + "/modules.dep", index_limit).value_or("");
}

// Lines of the index read "kernel/drivers/x/a-b.ko.xz: DEPENDENCY...". Empty if the module has none.
std::string indexed_path(std::string_view index, const std::string& directory, const std::string& module) {
    for (const std::string_view line : words(index, "\n")) {
        const std::string_view path = line.substr(0, line.find(':'));
        const std::string_view file = base_name(path);
        if (file.find(".ko") == module.size() && module_name(file.substr(0, module.size())) == module)
            return path.starts_with('/') ? cat(path) : cat(directory, '/', path);
    }
    return "";
}

// Calls `each` for the entries of one of libkmod's lists, and frees it.
void for_each_entry(const KmodModule& module, auto get_list, auto free_list, auto each) {
    std::unique_ptr<kmod_list, decltype(free_list)> list(nullptr, free_list);
    get_list(module.get(), Out(list));
    for (kmod_list* entry = list.get(); entry != nullptr; entry = kmod_list_next(list.get(), entry))
        each(entry);
}

// libkmod has a binary index of its own, which a depmod that was cut short may have left behind the text.
bool libkmod_finds(const Root& root, const KmodContext& context, const std::string& name) {
    const KmodModule module = indexed_module(context, name);
    return module && root.exists(kmod_module_get_path(module.get()));
}

KmodModule open_file(const Root& root, const KmodContext& context, const std::string& path) {
    const std::string real = root.outside(root.resolve(path).value_or("/missing"));
    KmodModule module;
    kmod_module_new_from_path(context.get(), real.c_str(), Out(module));
    return module;
}

// What modinfo shows. Empty for a file that is missing, empty or cut short.
std::map<std::string, std::string> read_info(const KmodModule& module) {
    std::map<std::string, std::string> info;
    if (module)
        for_each_entry(module, kmod_module_get_info, kmod_module_info_free_list, [&](kmod_list* entry) {
            info[kmod_module_info_get_key(entry)] = kmod_module_info_get_value(entry);
        });
    return info;
}

// The kernel does not tell the symbol versions of what it has loaded, only which build that is.
Build compare_with_loaded(const Root& root, const std::string& module, const std::string& path,
                          const std::function<std::string()>& read_source_version) {
    const std::string directory = "/sys/module/" + module;
    const auto build_note = root.read(directory + "/notes/.note.gnu.build-id");
    if (build_note && path.ends_with(".ko"))
        return root.read(path, module_limit).value_or("").find(*build_note) != std::string::npos ? Build::same
                                                                                                 : Build::other;
    const std::string source_version = read_source_version();
    const std::string loaded_version = root.value(directory + "/srcversion").value_or("");
    if (loaded_version.empty() && (source_version.empty() || !root.exists(directory + "/initstate")))
        return Build::unknown;
    return loaded_version == source_version ? Build::same : Build::other;
}

} // namespace

ModuleFiles::ModuleFiles(Root root) : root_(std::move(root)), index_(read_index(root_, modules_directory(root_))) {}

const ModuleFile& ModuleFiles::get(const std::string& module) {
    return read_once(files_, module, [&] { return read(module); });
}

std::optional<bool> ModuleFiles::is_replaced(const std::string& module) const {
    const std::string path = indexed_path(index_, modules_directory(root_), module);
    const auto source_version = [&] { return read_info(open_file(root_, open_kmod(root_), path))["srcversion"]; };
    // Without a version to compare it with, unpacking the file would tell nothing.
    const bool can_tell = path.ends_with(".ko") || root_.exists(cat("/sys/module/", module, "/srcversion"));
    if (path.empty() || !root_.exists(path))
        return false;
    const Build build = can_tell ? compare_with_loaded(root_, module, path, source_version) : Build::unknown;
    return build == Build::unknown ? std::nullopt : std::optional(build == Build::other);
}

ModuleFile ModuleFiles::read(const std::string& module) const {
    const std::string directory = modules_directory(root_);
    // A support bundle has no modules, or only their index.
    if (!root_.live() && (!root_.exists("/proc/sys/kernel/osrelease") || !root_.exists("/lib/modules") ||
                          (root_.exists(directory) && !root_.exists(directory + "/kernel"))))
        return {};
    ModuleFile file{.presence = Presence::missing, .path = indexed_path(index_, directory, module)};
    if (file.path.empty() || !root_.open(file.path, O_RDONLY))
        return file;

    const KmodContext context = open_kmod(root_);
    if (root_.live() && !libkmod_finds(root_, context, module))
        return {.presence = Presence::missing};
    const KmodModule handle = open_file(root_, context, file.path);
    auto info = read_info(handle);
    if (info.empty())
        return file;
    for_each_entry(handle, kmod_module_get_versions, kmod_module_versions_free_list, [&](kmod_list* entry) {
        file.needs[kmod_module_version_get_symbol(entry)] = kmod_module_version_get_crc(entry);
    });
    for_each_entry(handle, kmod_module_get_symbols, kmod_module_symbols_free_list, [&](kmod_list* entry) {
        if (const std::uint64_t checksum = kmod_module_symbol_get_crc(entry); checksum != 0)
            file.exports[kmod_module_symbol_get_symbol(entry)] = checksum;
    });
    for (const std::string_view name : words(info["depends"], ","))
        file.depends.push_back(module_name(name));
    file.presence = Presence::present;
    // DKMS signs with a key of its own, which may never have been enrolled.
    file.is_signed = info.contains("sig_id") &&
                     root_.read("/proc/keys").value_or(info["signer"]).find(info["signer"]) != std::string::npos;
    file.build = compare_with_loaded(root_, module, file.path, [&] { return info["srcversion"]; });
    return file;
}

std::optional<std::string> read_foreign_release(const Root& root, const std::string& module) {
    const auto running = root.value("/proc/sys/kernel/osrelease");
    if (!running)
        return std::nullopt;
    const auto file_in = [&](const std::string& directory) {
        return indexed_path(read_index(root, directory), directory, module_name(module));
    };
    if (const std::string file = file_in(modules_directory(root)); !file.empty()) {
        // RHEL links a module here only if it fits this kernel's symbol versions, and then the release is ignored.
        if (contains(words(file, "/"), "weak-updates"))
            return std::nullopt;
        const KmodContext context = open_kmod(root);
        const std::string vermagic = read_info(open_file(root, context, file))["vermagic"];
        const std::string release = vermagic.substr(0, vermagic.find(' '));
        return release.empty() || release == running ? std::nullopt : std::optional(release);
    }
    // A support bundle may just lack the running kernel's index.
    if (!root.live() && !root.exists(modules_directory(root) + "/modules.dep"))
        return std::nullopt;
    Strings releases = root.list("/lib/modules");
    std::reverse(releases.begin(), releases.end());
    for (const std::string& release : releases)
        if (!file_in("/lib/modules/" + release).empty())
            return release;
    return std::nullopt;
}

bool kernel_wants_signatures(const Root& root) {
    return root.value("/sys/module/module/parameters/sig_enforce") == "Y" ||
           !root.value("/sys/kernel/security/lockdown").value_or("[none]").starts_with("[none]");
}

} // namespace rdma_stack
