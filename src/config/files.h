#pragma once

#include "base/root.h"

namespace rdma_stack {

inline constexpr const char* main_config_file = "/etc/rdma/rdma-stack.conf";
inline constexpr const char* drop_in_directory = "/etc/rdma/rdma-stack.conf.d";

struct ConfigFile {
    // As messages show it.
    std::string name;
    std::string text;
    // "FILE: cause", for a file or directory whose content is unknown.
    std::optional<std::string> error;

    bool operator==(const ConfigFile&) const = default;
};

// The main file, then the drop-ins in the order of their names.
std::vector<ConfigFile> read_config_files(const Root& root);
// One that a person named, and that so must exist.
ConfigFile read_named_file(const std::string& path);

} // namespace rdma_stack
