#include "apply/background.h"

#include "apply/report.h"
#include "base/child.h"
#include "base/error.h"
#include "base/log.h"
#include "base/retry.h"
#include "host/system/udev.h"
#include "host/system/unfinished.h"

#include <array>
#include <csignal>
#include <sys/wait.h>

namespace rdma_stack {
namespace {

constexpr Milliseconds children_patience = 10 * 60'000;
constexpr Milliseconds no_room_delay = 5000;

// Waits for the slow settings and hooks that passes have left to go on, so that the unit is active while they run.
bool must_look_again(const Root& root) {
    bool was_killed = false;
    wait_until(children_patience, [&] {
        int status = 0;
        pid_t child = 0;
        while ((child = waitpid(-1, &status, WNOHANG)) > 0)
            was_killed =
                was_killed || (WIFSIGNALED(status) && contains(std::array{SIGKILL, SIGTERM}, WTERMSIG(status)));
        return child < 0 || was_killed || root.exists(unfinished_path);
    });
    return was_killed || root.exists(unfinished_path);
}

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
    leave_unfinished(root);
    // Nothing of an initramfs may outlive it. The real system finds the device new.
    const bool in_initramfs = root.exists("/etc/initrd-release") || root.exists("/scripts/init-top");
    if (!root.exists("/run/systemd/system") && !in_initramfs && fork() == 0)
        run_detached(root);
}

void run_background_passes(const Root& root) {
    const ApplyRequest request{.duties = {caller::service}, .is_hook = true};
    const auto take_request = [&] {
        root.remove(unfinished_path);
        if (root.live())
            require_room_for_records(root);
    };
    do {
        // Interfaces have their final names after that.
        if (root.live())
            settle_udev();
        Strings errors;
        attempt(errors, take_request);
        const ApplyResult result = apply(root, request);
        log_report(report(result, request));
        for (const Strings& more : {result.config_errors, errors})
            for (const std::string& error : more)
                log_error(error);
        // No event tells that /run has room again. While it is read-only, the path unit would also restart us at once.
        while (!errors.empty() && !attempt(take_request))
            sleep_for(no_room_delay);
        if (!errors.empty())
            leave_unfinished(root);
    } while (must_look_again(root));
}

} // namespace rdma_stack
