#include "apply/apply.h"

#include "apply/background.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/retry.h"
#include "describe/notes.h"
#include "host/rdma/roles.h"
#include "host/system/hostname.h"
#include "settings/records.h"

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
    try_to([&] { lease_name ? leave_lease_note(root, *lease_name) : leave_mark(root, pending_mark_path); });
}

Occasion occasion_of(const ApplyRequest& request) {
    switch (request.caller) {
    case Caller::person:
        return Occasion::by_hand;
    case Caller::restart:
        return Occasion::restart;
    case Caller::watcher:
        return request.only ? Occasion::watcher : Occasion::other;
    case Caller::hook:
        break;
    }
    return request.hook_occasion;
}

// The device may have been renamed since, and an interface stands for the devices of its function.
Strings devices_of_event(const Root& root, const UdevEvent& event) {
    const std::string path = "/sys" + event.path;
    if (event.subsystem == "infiniband" && root.exists(path))
        return {cat(base_name(path))};
    const std::string function = path.substr(0, path.rfind(cat('/', event.subsystem, '/')));
    return function == "/sys/devices/virtual" ? Strings() : root.list(function + "/infiniband");
}

std::vector<DeviceEntry> covered_devices(const Root& root, const ApplyRequest& request) {
    std::vector<DeviceEntry> devices = list_device_entries(root);
    const Strings names = request.event.path.empty() ? select_devices(root, names_of(devices), request.selectors)
                                                     : devices_of_event(root, request.event);
    const std::unordered_set<std::string> chosen(names.begin(), names.end());
    std::erase_if(devices, [&](const DeviceEntry& device) {
        return !chosen.contains(device.name) || (request.only && !request.only->contains(device.id));
    });
    return devices;
}

void run_load(const Root& root, const Config& config, const ApplyRequest& request,
              const std::vector<DeviceEntry>& covered, ApplyResult& result) {
    std::vector<Selector> selectors = request.selectors;
    if (request.event.subsystem == "infiniband")
        for (const DeviceEntry& device : covered)
            selectors.push_back({device.name, {{Condition::Kind::name, device.name}}});
    result.loaded = load(root, config, selectors, request.dry_run);
}

void run_settings(const Root& root, const Config& config, ApplyRequest& request,
                  const std::vector<DeviceEntry>& covered, ApplyResult& result) {
    result.settings = apply_settings(root, config, covered, {occasion_of(request), request.event, request.dry_run});
    std::ranges::copy(result.settings.config_errors, std::back_inserter(result.config_errors));
    bool renamed = false;
    // Backwards, so that a device that goes through a free name gets its last one.
    for (const Difference& each :
         Differences(result.settings.differences.rbegin(), result.settings.differences.rend())) {
        renamed = renamed || (each.key == "name" && each.outcome == Difference::Outcome::set);
        if (each.key == "name" && request.dry_run) {
            const auto later = request.planned_names.find(each.wanted);
            request.planned_names[each.found] =
                later == request.planned_names.end() || each.cause.empty() ? each.wanted : later->second;
        }
    }
    // The selectors may have meant the old names. In udev's event, each rename brings an event of its own.
    if (renamed && !is_event(request.caller) && !request.selectors.empty()) {
        request.only.emplace();
        for (const DeviceEntry& device : covered)
            request.only->insert(device.id);
    }
    if (result.settings.unfinished && root.live() && !request.dry_run)
        start_background_pass(root);
}

void run_site_hooks(const Root& root, const Config& config, Occasion occasion, const std::vector<DeviceEntry>& covered,
                    ApplyResult& result) {
    if ((occasion != Occasion::by_hand && occasion != Occasion::background) || list_hooks(root).empty())
        return;
    for (const DeviceEntry& device : covered)
        if (DeviceRecord(root, device).get(fact::applied) &&
            (occasion == Occasion::by_hand || are_hooks_due(root, device)))
            std::ranges::move(run_hooks(root, config, device, occasion == Occasion::by_hand),
                              std::back_inserter(result.hooks));
}

bool has_changed(const Root& root, const ApplyResult& result, bool dry_run) {
    // Under --root, a real run only plans the modules and names too.
    const auto loads = [&](const ModuleResult& each) {
        return each.outcome == LoadOutcome::inserted || (each.outcome == LoadOutcome::planned && root.live());
    };
    const auto writes = [](const Description& each) { return each.replaced.has_value(); };
    const auto sets = [&](const Difference& each) {
        return each.outcome == Difference::Outcome::set ||
               (each.outcome == Difference::Outcome::planned && dry_run &&
                (root.live() || (each.key != "name" && each.key != "soft")));
    };
    return std::ranges::any_of(result.loaded.modules, loads) ||
           std::ranges::any_of(result.settings.differences, sets) || !result.hooks.empty() ||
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
    const Stages stages = request.stages;
    std::vector<DeviceEntry> covered = covered_devices(root, request);
    if (stages.load)
        attempt(result.errors, [&] { run_load(root, config, request, covered, result); });
    if (std::ranges::count(result.loaded.modules, LoadOutcome::inserted, &ModuleResult::outcome) > 0)
        covered = covered_devices(root, request);
    if (stages.settings)
        attempt(result.errors, [&] { run_settings(root, config, request, covered, result); });
    if (stages.describe)
        attempt(result.errors, [&] { result.described = describe(root, request); });
    if (!request.dry_run && stages.load)
        for (const DeviceEntry& device : covered)
            note_card_role(root, device.name);
    if (root.live() && !request.dry_run && stages.settings && !result.settings.skipped_for_restart)
        attempt(result.errors, [&] { run_site_hooks(root, config, occasion_of(request), covered, result); });
    result.matched = request.selectors.empty() || result.loaded.matched || !covered.empty();
    result.changed = has_changed(root, result, request.dry_run);
    return result;
}

} // namespace rdma_stack
