#include "host/modules/deny_list.h"

#include "host/system/udev.h"

namespace rdma_stack {
namespace {

// The first "install" line for a module wins.
constexpr const char* list_path = "/run/modprobe.d/00-rdma-stack-restart.conf";
// Since systemd 252, udev ignores a request to reload unless it sees a change. It sees neither a modprobe.d that is new
// nor a file that was edited in place, and would load a driver with the old options before we do. It does see new
// rules.
constexpr const char* rules_path = "/run/udev/rules.d/90-rdma-stack-restart.rules";
constexpr const char* notice =
    "# Written by rdma-stack-restart for as long as it runs. `rdma-stack load` removes a stale copy.\n";

} // namespace

void write_deny_list(const Strings& modules) {
    // "blacklist" stops udev's built-in loader, and "install" a rule that runs modprobe.
    std::string text = notice;
    for (const std::string& module : modules)
        append(text, "blacklist ", module, "\ninstall ", module, " /bin/false\n");
    const Root root;
    if (root.exists(rules_path) && root.read(list_path) == text)
        return;
    root.make_directory("/run/modprobe.d");
    root.replace(list_path, text);
    root.make_directory("/run/udev/rules.d");
    root.replace(rules_path, notice);
    reload_udev();
}

void remove_deny_list(const Root& root) {
    if (!root.exists(list_path))
        return;
    root.remove(rules_path);
    root.remove(list_path);
}

} // namespace rdma_stack
