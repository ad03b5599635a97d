#pragma once

#include "host/modules/loaded_modules.h"

namespace rdma_stack {

// An option in modprobe.d that the loaded module does not have.
struct ChangedOption {
    std::string module;
    std::string name;
    std::string configured;
    std::string loaded;

    std::string text() const;
};

// As the kernel reads "a=1 b-c="x y" d". Of two for one name, the last holds.
Parameters parse_module_options(std::string_view text);
// Whether a parameter that was given as `configured` reads as `shown` in sysfs: 0x10 as 16, and 1 as Y.
bool reads_as(std::string_view configured, std::string_view shown);

// Of these loaded modules, without the options that sysfs does not show and those that a reload did not change.
// Throws Error.
std::vector<ChangedOption> read_changed_options(const Root& root, const Strings& modules);
// For modules that were just loaded. A driver may round or cap a value, and no further reload would change that.
// Throws Error.
void accept_loaded_options(const Root& root, const Strings& modules);

} // namespace rdma_stack
