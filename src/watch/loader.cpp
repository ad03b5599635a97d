#include "watch/loader.h"

#include "apply/report.h"
#include "base/error.h"

#include <csignal>
#include <sys/wait.h>

namespace rdma_stack {
namespace {

[[noreturn]] void load_and_exit(const Root& root, std::optional<DeviceIds> only) noexcept {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    const ApplyRequest request{.duties = {caller::bystander, {.settings = false, .describe = false}},
                               .only = std::move(only)};
    log_report(report(apply(root, request), request));
    _exit(0);
}

} // namespace

void Loader::add_drivers() {
    if (!due_)
        due_.emplace();
}

void Loader::add(const DeviceEntry& device) {
    add_drivers();
    due_->insert(device.id);
}

void Loader::start_if_due() {
    if (child_ != 0 || (!all_due_ && !due_))
        return;
    child_loads_all_ = std::exchange(all_due_, false);
    std::optional<DeviceIds> only = std::exchange(due_, std::nullopt);
    child_ = fork();
    if (child_ == 0)
        load_and_exit(root_, child_loads_all_ ? std::nullopt : std::move(only));
    if (const int code = errno; child_ < 0)
        throw Error("cannot start loading the modules", code);
}

bool Loader::reap() {
    bool has_ended = false;
    for (int child = 0; (child = waitpid(-1, nullptr, WNOHANG)) > 0;)
        has_ended = has_ended || child == child_;
    if (has_ended)
        child_ = 0;
    return has_ended && child_loads_all_;
}

} // namespace rdma_stack
