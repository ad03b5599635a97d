#include "apply/background.h"

#include "apply/report.h"
#include "base/child.h"
#include "base/error.h"
#include "base/lock.h"
#include "base/log.h"
#include "host/system/udev.h"

namespace rdma_stack {
namespace {

// rdma-stack-settings.path waits for it.
constexpr const char* unfinished_mark_path = "/run/rdma-stack/unfinished";

[[noreturn]] void run_detached(const Root& root) noexcept {
    detach_from_caller();
    log_to_system("background");
    try {
        run_background_passes(root);
    } catch (const Error& error) {
        log_error(error.what());
    }
    _exit(0);
}

} // namespace

void start_background_pass(const Root& root) {
    // Anew, since only a file's creation wakes the path unit.
    root.remove(unfinished_mark_path);
    leave_mark(root, unfinished_mark_path);
    // Nothing of an initramfs may outlive it. The real system finds the device new.
    const bool in_initramfs = root.exists("/etc/initrd-release") || root.exists("/scripts/init-top");
    if (!root.exists("/run/systemd/system") && !in_initramfs && fork() == 0)
        run_detached(root);
}

void run_background_passes(const Root& root) {
    const ApplyRequest request{{.caller = Caller::hook}, {}, Occasion::background};
    do {
        // Interfaces have their final names after that.
        if (root.live())
            settle_udev();
        root.remove(unfinished_mark_path);
        const ApplyResult result = apply(root, request);
        log_report(report(result, request));
        for (const std::string& error : result.config_errors)
            log_error(error);
    } while (root.exists(unfinished_mark_path));
}

} // namespace rdma_stack
