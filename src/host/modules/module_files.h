#pragma once

#include "base/root.h"

#include <map>

namespace rdma_stack {

// The file that the running kernel would load for a module.
struct ModuleFile {
    enum class Presence { unknown, present, missing };
    // Whether the file is what the loaded module was loaded from.
    enum class Build { unknown, same, other };
    // Symbols, and the checksums of their types.
    using Versions = std::map<std::string, std::uint64_t>;

    Presence presence = Presence::unknown;
    std::string path;
    Build build = Build::unknown;
    // With a key that the kernel has, as far as can be told.
    bool is_signed = false;
    Strings depends;
    Versions needs;
    Versions exports;
};

// Reads each file once, when it is first asked for.
class ModuleFiles {
public:
    explicit ModuleFiles(Root root);
    const ModuleFile& get(const std::string& module);
    // Whether its build is another than the loaded one. Nothing if it has a file, but that cannot be told.
    // It reads far less than get().
    std::optional<bool> is_replaced(const std::string& module) const;

private:
    ModuleFile read(const std::string& module) const;

    Root root_;
    std::string index_;
    std::map<std::string, ModuleFile> files_;
};

// The other kernel release that a module was built for, if the running kernel has no build of its own: the one in
// the file's vermagic or, with no file, the newest that has the module installed. Throws Error.
std::optional<std::string> read_foreign_release(const Root& root, const std::string& module);

// As under Secure Boot.
bool kernel_wants_signatures(const Root& root);

} // namespace rdma_stack
