#include "history/timer.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/program.h"
#include "config/limits.h"
#include "host/system/hostname.h"

namespace rdma_stack {
namespace {

constexpr const char* timer = "rdma-stack-sample.timer";
// It is we who started the timer.
constexpr const char* started_path = "/run/rdma-stack/sampling";
constexpr Milliseconds patience = 25'000;

// Unlike D-Bus, systemctl reaches systemd early in the boot too.
ProgramResult systemctl(const char* verb) {
    const std::string program = find_program("systemctl", {"/usr/bin", "/bin"}).value_or("/usr/bin/systemctl");
    return run_program({program, "--no-block", "--no-ask-password", "--quiet", verb, timer}, patience,
                       [](std::string_view) {});
}

void tell_timer(const char* verb) {
    if (const ProgramResult result = systemctl(verb); !result.succeeded())
        throw Error(cat("cannot ", verb, ' ', timer, ": ", result.timed_out ? "no answer" : trim(result.messages)));
}

} // namespace

void update_sample_timer(const Root& root, const Config& config, TimerStart start) {
    if (!root.live() || !root.exists("/run/systemd/system") || foreign_environment(root))
        return;
    const bool started = root.exists(started_path);
    // A file may be on a file system that is mounted later. Each sample then looks again.
    if (declares_window(config) || !config.unread_errors.empty()) {
        if (started && start == TimerStart::once_a_boot)
            return;
        tell_timer("start");
        touch(root, started_path);
    } else if (started && config.errors.empty()) { // an error may hide a window
        if (!systemctl("is-enabled").succeeded())
            tell_timer("stop");
        root.remove(started_path);
    }
}

} // namespace rdma_stack
