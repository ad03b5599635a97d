#include "apply/apply.h"

#include "base/lock.h"
#include "base/log.h"
#include "base/retry.h"
#include "describe/notes.h"
#include "host/system/hostname.h"

namespace rdma_stack {
namespace {

// A security policy or a sandbox may shut a hook out of our state. Without a watcher, it had better try by itself.
bool must_hand_over(const Root& root) {
    const int code = Lock::why_not_open(root, lock_path);
    return code == EACCES || code == EPERM ||
           (code != 0 && Lock::holder(root, watcher_lock_path) == Lock::Holder::other_process);
}

void hand_over(const Root& root, const std::optional<std::string>& lease_name) {
    log_debug("cannot open ", root.outside(lock_path), " from here; leaving the work to the watcher");
    // Where not even a note can be left, the watcher still sees the kernel's host name.
    Strings ignored;
    attempt(ignored, [&] { lease_name ? leave_lease_note(root, *lease_name) : leave_pending_mark(root); });
}

bool has_changed(const Root& root, const ApplyResult& result) {
    // Under --root, a real run only plans the modules too.
    const auto loads = [&](const ModuleResult& each) {
        return each.outcome == LoadOutcome::inserted || (each.outcome == LoadOutcome::planned && root.live());
    };
    const auto writes = [](const Description& each) { return each.replaced.has_value(); };
    return std::ranges::any_of(result.loaded.modules, loads) ||
           std::ranges::any_of(result.described.descriptions, writes);
}

} // namespace

ApplyResult apply(const Root& root, ApplyRequest request) {
    if (auto place = request.dry_run ? std::nullopt : foreign_environment(root))
        return {.foreign_place = std::move(place)};
    const Config config = read_config(root);
    // It would displace the note of a real name that is still to be read.
    if (request.lease_name && is_placeholder(*request.lease_name, read_placeholders(root, config)))
        request.lease_name.reset();
    if (request.caller == Caller::hook && !request.dry_run && must_hand_over(root)) {
        hand_over(root, request.lease_name);
        return {.described = {.deferred = true}};
    }

    ApplyResult result{.config_errors = config.errors};
    if (request.stages.load)
        attempt(result.errors, [&] { result.loaded = load(root, config, request.selectors, request.dry_run); });
    if (request.stages.describe)
        attempt(result.errors, [&] { result.described = describe(root, request); });
    result.matched = request.selectors.empty() || result.loaded.matched ||
                     !select_devices(root, list_devices(root), request.selectors).empty();
    result.changed = has_changed(root, result);
    return result;
}

} // namespace rdma_stack
