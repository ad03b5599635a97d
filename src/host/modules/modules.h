#pragma once

#include "base/root.h"

namespace rdma_stack {

enum class ModuleState {
    loaded,
    built_in,
    // By modprobe.d or the kernel's command line.
    deny_listed,
    // The running kernel has no such module.
    not_found,
    // Not loaded, and nothing is known to be in the way.
    available,
};

// The kernel's spelling: underscores for hyphens.
std::string module_name(std::string_view name);
// /lib/modules/RELEASE
std::string modules_directory(const Root& root);

// Cheap, as it needs no libkmod. May be false for an alias or a built-in module.
bool is_module_loaded(const Root& root, const std::string& name);
// These take an alias too, and throw Error.
ModuleState read_module_state(const Root& root, const std::string& name);
// On the live host, as modprobe does it: with options, dependencies and soft dependencies.
void insert_module(const std::string& name);

} // namespace rdma_stack
