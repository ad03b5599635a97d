#include "apply/apply.h"

#include "apply/background.h"
#include "base/child.h"
#include "base/log.h"
#include "base/retry.h"
#include "describe/notes.h"
#include "host/rdma/roles.h"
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
    attempt([&] { lease_name ? leave_lease_note(root, *lease_name) : touch(root, pending_path); });
}

// The device may have been renamed since, and an interface stands for the devices of its function.
Strings devices_of_event(const Root& root, const UdevEvent& event) {
    const std::string path = "/sys" + event.path;
    if (event.action == "remove")
        return {};
    if (event.subsystem == "infiniband" && root.exists(path))
        return {cat(base_name(path))};
    const std::string function =
        event.subsystem == "pci" ? path : path.substr(0, path.rfind(cat('/', event.subsystem, '/')));
    return function == "/sys/devices/virtual" ? Strings() : root.list(function + "/infiniband");
}

bool is_of_one_device(const UdevEvent& event) {
    return !event.path.empty() && event.subsystem != "module";
}

std::vector<DeviceEntry> covered_devices(const Root& root, std::vector<DeviceEntry> devices,
                                         const ApplyRequest& request) {
    if (request.only)
        std::erase_if(devices, [&](const DeviceEntry& device) { return !request.only->contains(device.id); });
    if (!is_of_one_device(request.event) && request.selectors.empty())
        return devices;
    const Strings names = is_of_one_device(request.event) ? devices_of_event(root, request.event)
                                                          : select_devices(root, names_of(devices), request.selectors);
    const std::unordered_set<std::string> chosen(names.begin(), names.end());
    std::erase_if(devices, [&](const DeviceEntry& device) { return !chosen.contains(device.name); });
    return devices;
}

// For a dry run: the names that the devices would have by now, by their present ones.
std::map<std::string, std::string> planned_names(Differences differences) {
    std::map<std::string, std::string> names;
    // Backwards, so that a device that goes through a free name gets its last one.
    std::ranges::reverse(differences);
    for (const Difference& each : differences) {
        const auto later = names.find(each.wanted);
        if (each.key == "name" && each.outcome == Difference::Outcome::planned)
            names[each.found] = later == names.end() || each.cause.empty() ? each.wanted : later->second;
    }
    return names;
}

// Reading VPD is slow, and may hang.
void note_card_roles(const Root& root, std::vector<DeviceEntry> devices, Milliseconds patience) {
    std::erase_if(devices, [&](const DeviceEntry& device) {
        return !read_pci_address(root, device.name) || is_virtual_function(root, device.name);
    });
    const auto note = [&](std::size_t i) {
        note_card_role(root, devices[i].name);
        return "";
    };
    call_past_stalls({devices.size(), note, [](std::size_t, const std::string&) {}},
                     std::max<Milliseconds>(patience, 500));
}

class Pass {
public:
    Pass(const Root& root, HostView view, ApplyRequest request)
        : root_(root), view_(std::move(view)), request_(std::move(request)),
          covered_(covered_devices(root, view_.devices, request_)) {}

    ApplyResult run() {
        const Caller caller = request_.duties.caller;
        const Stages stages = request_.duties.stages;
        result_.config_errors = view_.config.errors;
        if (stages.load)
            attempt(result_.errors, [&] { load_modules(); });
        result_.matched = request_.selectors.empty() || result_.loaded.matched || !covered_.empty();
        if (stages.settings)
            attempt(result_.errors, [&] { set_settings(); });
        if (stages.describe)
            attempt(result_.errors, [&] { set_descriptions(); });
        if (stages.load && !request_.dry_run)
            attempt(result_.errors, [&] { note_card_roles(root_, covered_, caller.patience); });
        if (settings_ && root_.live() && settings_->declared.hooks && caller.runs_hooks &&
            !result_.settings.skipped_for_restart)
            attempt(result_.errors, [&] { result_.hooks = run_hooks(*settings_, covered_, result_.settings); });
        return std::move(result_);
    }

private:
    void load_modules() {
        bool has_inserted = false;
        const auto read = [&] {
            if (std::exchange(has_inserted, true)) {
                view_ = read_host_view(root_);
                covered_ = covered_devices(root_, view_.devices, request_);
            }
            return read_hardware(root_, request_.selectors, names_of(covered_));
        };
        result_.loaded = load(root_, view_.config, read, request_.dry_run);
    }

    void set_settings() {
        const SettingsPass& pass =
            settings_.emplace(SettingsPass{root_, view_.config, read_declared_work(root_, view_.config),
                                           request_.duties.caller, request_.event, request_.dry_run, request_.force});
        // The watcher removes it too, but may not have heard of the edit yet.
        if (pass.acts() && pass.declared.any())
            attempt([&] { root_.remove(watcher_ready_path); });
        if (pass.acts() && !is_of_one_device(request_.event))
            forget_gone_devices(root_, view_.devices);
        result_.settings = apply_settings(pass, covered_);
        std::ranges::copy(result_.settings.config_errors, std::back_inserter(result_.config_errors));
        if (result_.settings.has_worked && pass.acts()) {
            // The selectors may have meant the old names.
            const DeviceIds ids = ids_of(covered_);
            covered_ = view_.devices = list_device_entries(root_);
            if (!covers_all())
                std::erase_if(covered_, [&](const DeviceEntry& device) { return !ids.contains(device.id); });
        }
        if (result_.settings.unfinished && pass.acts() && request_.duties.caller != caller::service)
            start_background_pass(root_);
    }

    void set_descriptions() {
        DescribeRequest request{.lease_name = request_.lease_name,
                                .force = request_.force && !request_.duties.stages.settings,
                                .dry_run = request_.dry_run,
                                .unattended = !request_.duties.caller.waits_for_end(),
                                .awaiting_name = result_.settings.awaiting_name};
        if (request_.duties.caller.runs_hooks)
            request.patience = long_query_patience;
        if (!covers_all())
            request.only = ids_of(covered_);
        if (request_.dry_run)
            request.planned_names = planned_names(result_.settings.differences);
        result_.described = describe(root_, view_, request);
    }

    bool covers_all() const {
        return request_.selectors.empty() && !request_.only && !is_of_one_device(request_.event);
    }

    const Root& root_;
    HostView view_;
    ApplyRequest request_;
    std::vector<DeviceEntry> covered_;
    std::optional<SettingsPass> settings_;
    ApplyResult result_;
};

bool has_changed(const Root& root, const ApplyResult& result, const ApplyRequest& request) {
    const bool dry_run = request.dry_run;
    // Under --root, a real run only plans the modules and names too.
    const auto loads = [&](const ModuleResult& each) {
        return each.outcome == LoadOutcome::inserted || (each.outcome == LoadOutcome::planned && root.live());
    };
    const auto writes = [&](const Description& each) { return is_change(each, request); };
    const auto sets = [&](const Difference& each) {
        // What was read, and then written to a driver that may ignore it, is unknown too.
        const bool was_written = each.outcome == Difference::Outcome::unknown && !each.found.empty();
        return each.outcome == Difference::Outcome::set || was_written ||
               (each.outcome == Difference::Outcome::planned && dry_run &&
                (root.live() || (each.key != "name" && each.key != "soft")));
    };
    return std::ranges::any_of(result.loaded.modules, loads) ||
           std::ranges::any_of(result.settings.differences, sets) || !result.hooks.empty() ||
           std::ranges::any_of(result.described.descriptions, writes);
}

} // namespace

bool is_change(const Description& description, const ApplyRequest& request) {
    const bool was_asked_for = request.force && !request.duties.stages.settings;
    return description.replaced && (description.replaced != description.text || was_asked_for);
}

ApplyResult apply(const Root& root, HostView view, ApplyRequest request) {
    if (auto place = request.dry_run ? std::nullopt : foreign_environment(root))
        return {.foreign_place = std::move(place)};
    // It would displace the note of a real name that is still to be read.
    if (request.lease_name && is_placeholder(*request.lease_name, read_placeholders(root, view.config)))
        request.lease_name.reset();
    if (request.is_hook && !request.dry_run && must_hand_over(root)) {
        hand_over(root, request.lease_name);
        return {.described = {.deferred = true}};
    }
    ApplyResult result = Pass(root, std::move(view), request).run();
    result.changed = has_changed(root, result, request);
    return result;
}

} // namespace rdma_stack
