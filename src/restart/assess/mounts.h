#pragma once

#include "base/root.h"

namespace rdma_stack {

struct Mount {
    // "MAJOR:MINOR"
    std::string device;
    std::string root;
    std::string point;
    std::string type;
    std::string source;
    std::string options;

    // The value of NAME=VALUE, or empty.
    std::string option(std::string_view name) const;
    // For an option that may be repeated.
    Strings values(std::string_view name) const;
    // For an option without a value.
    bool has_flag(std::string_view name) const { return contains(words(options, ","), name); }
};

// In the order of mounting, from /proc/self/mountinfo, or from /proc/mounts where a support bundle has only that.
std::vector<Mount> read_mounts(const Root& root, const std::string& process = "/proc/self");

// The mount that a path lies on, or would if `ignored` were not there. Null if none.
const Mount* mount_of(const std::vector<Mount>& mounts, std::string_view path, const Mount* ignored = nullptr);

} // namespace rdma_stack
