#include "load/marks.h"

#include "base/error.h"
#include "base/log.h"
#include "host/modules/modules.h"

namespace rdma_stack {
namespace {

// systemd makes it for rdma-stack.service, and removes it however the watcher ends.
constexpr const char* marks_directory = "/run/rdma-stack/watched";

// udev can only test whether a path exists. This one leads through the directory of each module.
std::string path_through(const Root& root, const std::vector<ModuleResult>& modules) {
    std::string path = "/sys/module";
    for (const ModuleResult& each : modules)
        if (is_module_loaded(root, each.module.name))
            append(path, '/', real_module_name(each.module.name), "/..");
    return path;
}

} // namespace

void mark_as_loaded(const Root& root, const Hardware& hardware, const std::vector<ModuleResult>& modules) {
    if (!root.exists(marks_directory))
        return;
    Strings kinds;
    for (const BoundDriver& bound : hardware.drivers)
        kinds.emplace_back(bound.core.driver);
    for (const Protocol protocol : hardware.protocols)
        kinds.emplace_back(protocol_name(protocol));
    const bool failed = std::ranges::any_of(modules, is_failure);
    const std::string target = path_through(root, modules);
    for (const std::string& kind : kinds) {
        const std::string mark = cat(marks_directory, '/', kind);
        if (!failed && root.link_target(mark) == target)
            continue;
        unlink(mark.c_str());
        if (!failed && symlink(target.c_str(), mark.c_str()) != 0)
            log_debug(Error("cannot make " + mark, errno).what());
    }
}

} // namespace rdma_stack
