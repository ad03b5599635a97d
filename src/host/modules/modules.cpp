#include "host/modules/modules.h"

#include "host/modules/kmod.h"

namespace rdma_stack {
namespace {

// Aliases in rdma-core's own lists. Knowing them spares every hook the reading of libkmod's indexes.
constexpr std::pair<std::string_view, std::string_view> known_aliases[] = {
    {"xprtrdma", "rpcrdma"},
    {"svcrdma", "rpcrdma"},
};

// What the kernel's command line lists after `option`.
Strings modules_at_boot(const Root& root, std::string_view option) {
    Strings names;
    const std::string command_line = root.read("/proc/cmdline").value_or("");
    for (const std::string_view word : words(command_line))
        if (word.starts_with(option))
            for (const std::string_view name : words(word.substr(option.size()), ","))
                names.push_back(module_name(name));
    return names;
}

Strings read_deny_list(const Root& root, const KmodContext& context) {
    using Iterator = Handle<kmod_config_iter, kmod_config_iter_free_iter>;
    const auto next = [](const Iterator& entry) { return entry && kmod_config_iter_next(entry.get()); };
    Strings denied;
    for (const Iterator entry(kmod_config_get_blacklists(context.get())); next(entry);)
        denied.push_back(module_name(kmod_config_iter_get_key(entry.get())));
    // libkmod adds those of this machine's command line, also for a copy of another host.
    for (const std::string& name : modules_at_boot(Root(), "modprobe.blacklist="))
        if (const auto added = std::ranges::find(denied, name); added != denied.end())
            denied.erase(added);
    // Hardening guides deny a module with "install NAME /bin/false".
    for (const Iterator entry(kmod_config_get_install_commands(context.get())); next(entry);) {
        const auto command = words(split(kmod_config_iter_get_value(entry.get()), '#')[0]);
        if ((command.size() == 1 && (base_name(command[0]) == "false" || base_name(command[0]) == "true")) ||
            (command.size() == 2 && command[0] == "exit"))
            denied.push_back(module_name(kmod_config_iter_get_key(entry.get())));
    }
    for (const char* option : {"module_blacklist=", "modprobe.blacklist="})
        std::ranges::copy(modules_at_boot(root, option), std::back_inserter(denied));
    return denied;
}

bool is_built_in(const Root& root, const std::string& name) {
    const std::string list = root.read(modules_directory(root) + "/modules.builtin").value_or("");
    return module_name(list).find(cat('/', name, ".ko\n")) != std::string::npos;
}

} // namespace

std::string module_name(std::string_view name) {
    std::string result(name);
    std::ranges::replace(result, '-', '_');
    return result;
}

std::string modules_directory(const Root& root) {
    return "/lib/modules/" + root.value("/proc/sys/kernel/osrelease").value_or("unknown");
}

bool is_module_loaded(const Root& root, const std::string& name) {
    std::string real = module_name(name);
    for (const auto& [alias, module] : known_aliases)
        if (real == alias)
            real = module;
    // A module that is still "coming" does not count: inserting it waits until it is ready.
    if (root.live())
        return root.value(cat("/sys/module/", real, "/initstate")) == "live";
    const std::string listed = cat('\n', root.read("/proc/modules").value_or(""));
    return root.exists(cat("/sys/module/", real)) || listed.find(cat('\n', real, ' ')) != std::string::npos;
}

ModuleState read_module_state(const Root& root, const std::string& name) {
    if (is_module_loaded(root, name))
        return ModuleState::loaded;
    const KmodContext context = open_kmod(root);
    Strings names{module_name(name)};
    for (const KmodModule& module : look_up_module(context, name))
        names.emplace_back(kmod_module_get_name(module.get()));
    const Strings denied = read_deny_list(root, context);
    for (const std::string& real : names) {
        if (is_module_loaded(root, real))
            return ModuleState::loaded;
        if (is_built_in(root, real))
            return ModuleState::built_in;
    }
    if (overlap(names, denied))
        return ModuleState::deny_listed;
    const bool can_tell = root.live() || root.exists(modules_directory(root) + "/modules.dep.bin");
    return names.size() == 1 && can_tell ? ModuleState::not_found : ModuleState::available;
}

void insert_module(const std::string& name) {
    const KmodContext context = open_kmod(Root());
    for (const KmodModule& module : look_up_module(context, name)) {
        const int result = kmod_module_probe_insert_module(module.get(), 0, nullptr, nullptr, nullptr, nullptr);
        if (result != 0)
            throw Error(cat("cannot load ", name), result < 0 ? -result : ECANCELED);
    }
}

} // namespace rdma_stack
