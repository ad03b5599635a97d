#include "inspect/vantage.h"

#include "host/system/hostname.h"

namespace rdma_stack {
namespace {

// PID 1's namespaces would tell it directly, but a pod may lack the privilege to read them.
bool sees_the_whole_host(const Root& root) {
    const bool has_its_processes = root.value("/proc/2/comm") == "kthreadd";
    // Only the first network namespace has this setting.
    const bool has_its_network = root.exists("/proc/sys/net/core/netdev_max_backlog");
    const bool has_its_files = root.exists("/run/udev/control");
    return has_its_processes && has_its_network && has_its_files;
}

} // namespace

Vantage read_vantage(const Root& root) {
    if (!root.live())
        return Vantage::copy;
    return !foreign_environment(root) || sees_the_whole_host(root) ? Vantage::host : Vantage::container;
}

} // namespace rdma_stack
