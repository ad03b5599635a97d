#include "host/modules/module_options.h"

#include "host/modules/kmod.h"
#include "host/modules/modules.h"

#include <cstdlib>

namespace rdma_stack {
namespace {

// A file for each module, with a line for each option that it did not take as given.
constexpr const char* accepted_directory = "/run/rdma-stack/accepted-options";

std::string accepted_path(const std::string& module) {
    return cat(accepted_directory, '/', module);
}

// Decimal, octal or hexadecimal.
std::optional<std::uint64_t> number_in(const std::string& text) {
    char* end = nullptr;
    const std::uint64_t number = std::strtoull(text.c_str(), &end, 0);
    return text.empty() || *end != '\0' ? std::nullopt : std::optional(number);
}

bool item_reads_as(const std::string& configured, const std::string& shown) {
    if (shown == "Y" || shown == "N") {
        // The kernel looks at the start of a flag's value only, and takes none for yes.
        const bool is_on = configured.empty() || glob_matches("[yYtT1]*", configured) || lower(configured) == "on";
        return is_on == (shown == "Y");
    }
    return configured == shown || (number_in(configured) && number_in(configured) == number_in(shown));
}

std::map<std::string, Parameters> read_configured(const Root& root) {
    const KmodContext context = open_kmod(root);
    const Handle<kmod_config_iter, kmod_config_iter_free_iter> entry(kmod_config_get_options(context.get()));
    std::map<std::string, Parameters> configured;
    while (entry && kmod_config_iter_next(entry.get()))
        for (const auto& [name, value] : parse_module_options(kmod_config_iter_get_value(entry.get())))
            configured[module_name(kmod_config_iter_get_key(entry.get()))][name] = value;
    // The kernel's command line wins over modprobe.d, and cannot change. libkmod adds this machine's to a copy's too.
    for (const Root& host : {root, Root()})
        for (const auto& [name, value] : parse_module_options(host.read("/proc/cmdline").value_or("")))
            if (const auto parts = split(name, '.'); parts.size() == 2)
                configured[cat(parts[0])].erase(cat(parts[1]));
    return configured;
}

std::vector<ChangedOption> read_differing_options(const Root& root, const Strings& modules) {
    std::map<std::string, Parameters> configured = read_configured(root);
    std::vector<ChangedOption> differing;
    for (const std::string& module : modules) {
        for (const auto& [name, value] : configured[module]) {
            const auto shown = root.read(cat("/sys/module/", module, "/parameters/", name));
            if (shown && !reads_as(value, trim(*shown)))
                differing.push_back({module, name, value, cat(trim(*shown))});
        }
    }
    return differing;
}

} // namespace

std::string ChangedOption::text() const {
    return printable(cat(module, " runs with ", name, '=', loaded, ", and modprobe.d says ", name,
                         configured.empty() ? "" : "=", configured));
}

Parameters parse_module_options(std::string_view text) {
    Strings options(1);
    bool quoted = false;
    for (const char c : text) {
        if (c == '"')
            quoted = !quoted;
        else if (!quoted && contains(whitespace, c))
            options.emplace_back();
        else
            options.back() += c;
    }
    Parameters parsed;
    for (const std::string& option : options) {
        const std::size_t equals = option.find('=');
        if (!option.empty())
            parsed[module_name(option.substr(0, equals))] =
                equals == std::string::npos ? "" : option.substr(equals + 1);
    }
    return parsed;
}

bool reads_as(std::string_view configured, std::string_view shown) {
    const auto given = split(configured, ','), items = split(shown, ',');
    // An array of numbers may show its unset items too. A text is shown as it was given.
    if (given.size() > items.size() || (given.size() < items.size() && !number_in(cat(items.back()))))
        return false;
    return std::equal(given.begin(), given.end(), items.begin(), [](std::string_view one, std::string_view other) {
        return item_reads_as(cat(trim(one)), cat(trim(other)));
    });
}

std::vector<ChangedOption> read_changed_options(const Root& root, const Strings& modules) {
    std::vector<ChangedOption> changed = read_differing_options(root, modules);
    std::erase_if(changed, [&](const ChangedOption& option) {
        const std::string accepted = root.read(accepted_path(option.module)).value_or("");
        return contains(split(accepted, '\n'), option.text());
    });
    return changed;
}

void accept_loaded_options(const Root& root, const Strings& modules) {
    std::map<std::string, std::string> lines;
    for (const ChangedOption& option : read_differing_options(root, modules))
        append(lines[option.module], option.text(), '\n');
    for (const std::string& module : modules)
        root.remove(accepted_path(module));
    for (const auto& [module, text] : lines) {
        root.make_directory(accepted_directory);
        root.replace(accepted_path(module), text);
    }
}

} // namespace rdma_stack
