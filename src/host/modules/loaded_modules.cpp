#include "host/modules/loaded_modules.h"

#include "host/modules/kmod.h"
#include "host/modules/modules.h"

#include <fcntl.h>
#include <sys/syscall.h>

namespace rdma_stack {
namespace {

std::string option_text(const Parameters& parameters) {
    Strings options;
    // An unset string or array cannot be given as it reads.
    for (const auto& [name, value] : parameters)
        if (!value.empty() && value != "(null)" && value.find_first_of("\"\n") == std::string::npos)
            options.push_back(cat(name, "=\"", value, '"'));
    return join(options, " ");
}

KmodModule find_file(const KmodContext& context, const std::string& name) {
    KmodModule module = indexed_module(context, name);
    if (!module)
        throw Error(cat("cannot load ", name, ": the running kernel has no file for it"));
    return module;
}

// From modprobe.d and the kernel's command line.
std::string configured_options(const KmodModule& module) {
    const char* options = kmod_module_get_options(module.get());
    return options == nullptr ? "" : options;
}

bool sets(const std::string& options, const std::string& parameter) {
    const auto given = words(options);
    return std::ranges::any_of(
        given, [&](std::string_view option) { return module_name(option.substr(0, option.find('='))) == parameter; });
}

int insert(const KmodModule& module, const std::string& options) {
    const int result = kmod_module_insert_module(module.get(), 0, options.c_str());
    return result == -EEXIST ? 0 : result;
}

void check_inserted(const std::string& name, int result) {
    // The kernel answers ENOENT for a symbol that it cannot find.
    if (result != 0)
        throw Error(cat("cannot load ", name, " (the kernel log may say why)"), result < 0 ? -result : ECANCELED);
}

void add_after_holders(const std::vector<LoadedModule>& loaded, const std::string& name, Strings& seen,
                       Strings& order) {
    const LoadedModule* module = find_module(loaded, name);
    if (module == nullptr || contains(seen, name))
        return;
    seen.push_back(name);
    for (const LoadedModule& other : loaded)
        if (contains(module->holders, other.name))
            add_after_holders(loaded, other.name, seen, order);
    order.push_back(name);
}

} // namespace

std::vector<LoadedModule> read_loaded_modules(const Root& root) {
    std::vector<LoadedModule> modules;
    const std::string table = root.read("/proc/modules").value_or("");
    for (const std::string_view line : words(table, "\n")) {
        const auto field = words(line);
        if (field.size() < 4)
            continue;
        LoadedModule module{.name = cat(field[0]),
                            .references = parse_number<int>(field[2]).value_or(0),
                            .live = field.size() < 5 || field[4] == "Live"};
        for (const std::string_view holder : words(field[3], ","))
            if (holder != "-" && !holder.starts_with('['))
                module.holders.emplace_back(holder);
        modules.push_back(std::move(module));
    }
    return modules;
}

const LoadedModule* find_module(const std::vector<LoadedModule>& modules, std::string_view name) {
    for (const LoadedModule& module : modules)
        if (module.name == name)
            return &module;
    return nullptr;
}

Strings with_holders(const std::vector<LoadedModule>& loaded, const Strings& modules) {
    Strings seen, order;
    for (const LoadedModule& module : loaded)
        if (contains(modules, module.name))
            add_after_holders(loaded, module.name, seen, order);
    return order;
}

Parameters read_parameters(const Root& root, const std::string& module) {
    Parameters parameters;
    const std::string directory = cat("/sys/module/", module, "/parameters/");
    for (const std::string& name : root.list(directory))
        if (const auto value = root.read(directory + name))
            parameters[name] = trim(*value);
    return parameters;
}

void remove_module(const std::string& name) {
    if (syscall(SYS_delete_module, name.c_str(), O_NONBLOCK) != 0 && errno != ENOENT)
        throw Error("cannot unload " + name, errno);
}

void insert_as_configured(const std::string& name, const Parameters& fallbacks) {
    const KmodContext context = open_kmod(Root());
    const KmodModule module = find_file(context, name);
    Parameters extra = fallbacks;
    std::erase_if(extra, [&](const auto& parameter) { return sets(configured_options(module), parameter.first); });
    const std::string options = option_text(extra);
    check_inserted(name, kmod_module_probe_insert_module(module.get(), 0, options.empty() ? nullptr : options.c_str(),
                                                         nullptr, nullptr, nullptr));
}

void insert_with_parameters(const std::string& name, const Parameters& parameters) {
    const KmodContext context = open_kmod(Root());
    const KmodModule module = find_file(context, name);
    // An upgraded file may need modules that the old one did not. libkmod lists the most basic first.
    const auto needed = kmod_modules(KmodModuleList(kmod_module_get_dependencies(module.get())));
    for (const KmodModule& other : needed)
        if (!is_module_loaded(Root(), kmod_module_get_name(other.get())))
            insert(other, configured_options(other));

    int result = insert(module, option_text(parameters));
    if (result != 0) {
        // Some parameters do not take the text that they show. Those that modprobe.d sets are what matters.
        Parameters fewer = parameters;
        std::erase_if(fewer, [&](const auto& parameter) { return !sets(configured_options(module), parameter.first); });
        result = insert(module, option_text(fewer));
    }
    check_inserted(name, result);
}

} // namespace rdma_stack
