#pragma once

#include "base/root.h"

#include <map>

namespace rdma_stack {

struct LoadedModule {
    std::string name;
    // The modules that use its symbols.
    Strings holders;
    // One for each holder, and one for each other use, such as an open file.
    int references = 0;
    // False while it loads or unloads.
    bool live = true;
};

using Parameters = std::map<std::string, std::string>;

// The newest first.
std::vector<LoadedModule> read_loaded_modules(const Root& root);
const LoadedModule* find_module(const std::vector<LoadedModule>& modules, std::string_view name);
// Those of these modules that are loaded, and all that hold them, in an order that can be unloaded.
Strings with_holders(const std::vector<LoadedModule>& loaded, const Strings& modules);
// Those that sysfs shows.
Parameters read_parameters(const Root& root, const std::string& module);

// The rest act on the live host, and throw Error.

// That module alone. EWOULDBLOCK if it is in use.
void remove_module(const std::string& name);
// As modprobe does, whatever the deny lists say. `fallbacks` hold where modprobe.d says nothing about them.
void insert_as_configured(const std::string& name, const Parameters& fallbacks);
// With these parameters, and none of the options and commands in modprobe.d.
void insert_with_parameters(const std::string& name, const Parameters& parameters);

} // namespace rdma_stack
