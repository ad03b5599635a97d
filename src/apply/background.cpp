#include "apply/background.h"

#include "apply/report.h"
#include "base/child.h"
#include "base/lock.h"
#include "base/log.h"
#include "host/system/udev.h"

namespace rdma_stack {
namespace {

// rdma-stack-settings.path waits for it.
constexpr const char* unfinished_mark_path = "/run/rdma-stack/unfinished";

} // namespace

void start_background_pass(const Root& root) {
    leave_mark(root, unfinished_mark_path);
    // Nothing of an initramfs may outlive it. The real system finds the device new.
    const bool in_initramfs = root.exists("/etc/initrd-release") || root.exists("/scripts/init-top");
    if (root.exists("/run/systemd/system") || in_initramfs || fork() != 0)
        return;
    detach_from_caller();
    log_to_system("background");
    const ApplyRequest request{{.caller = Caller::hook}, {}, Occasion::background};
    log_report(report(apply(root, request), request));
    _exit(0);
}

void begin_background_pass(const Root& root) {
    root.remove(unfinished_mark_path);
    // Interfaces have their final names after that.
    if (root.live())
        settle_udev();
}

} // namespace rdma_stack
