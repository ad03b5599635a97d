#include "inspect/ignored_files.h"

#include "config/files.h"
#include "settings/hooks.h"

#include <fcntl.h>

namespace rdma_stack {
namespace {

// Backups, what package managers leave behind, and what is there for people to read.
bool is_meant_to_be_ignored(const std::string& name) {
    constexpr const char* patterns[] = {".*",        "*~",        "#*#",        "*.bak",   "*.old",
                                        "*.orig",    "*.save",    "*.dpkg-*",   "*.ucf-*", "*.rpmnew",
                                        "*.rpmorig", "*.rpmsave", "*.disabled", "readme*"};
    return std::ranges::any_of(patterns, [&](const char* pattern) { return glob_matches(pattern, lower(name)); });
}

} // namespace

std::vector<IgnoredFile> read_ignored_files(const Root& root) {
    std::vector<IgnoredFile> ignored;
    const auto add = [&](const std::string& path, std::string_view cause, std::string_view advice) {
        ignored.push_back({cat(printable(root.outside(path)), ": ", cause),
                           cat(advice, " To keep it unused, end its name in .disabled.")});
    };
    for (const std::string& name : root.list(drop_in_directory))
        if (!name.ends_with(".conf") && !is_meant_to_be_ignored(name))
            add(cat(drop_in_directory, '/', name), "it is not read, as its name does not end in .conf", "Rename it.");
    const bool has_hooks = root.exists(hooks_directory) || root.link_target(hooks_directory);
    if (has_hooks && !root.open(hooks_directory, O_RDONLY | O_DIRECTORY))
        ignored.push_back({printable(root.outside(hooks_directory)) + ": it cannot be read, so its hooks are unknown",
                           "Make it a directory that all can read."});
    const Strings hooks = list_hooks(root);
    for (const std::string& name : root.list(hooks_directory)) {
        const std::string path = cat(hooks_directory, '/', name);
        if (contains(hooks, name) || is_meant_to_be_ignored(name))
            continue;
        if (const auto status = root.status(path); !status)
            add(path, "it is not run, as it is a link to nothing", "Correct the link.");
        else if (S_ISREG(status->st_mode))
            add(path, "it is not run, as it is not executable", "Run chmod +x on it, and rdma-stack apply.");
    }
    return ignored;
}

} // namespace rdma_stack
