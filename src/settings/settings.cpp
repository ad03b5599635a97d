#include "settings/settings.h"

#include "base/error.h"
#include "base/log.h"
#include "base/retry.h"
#include "base/stalls.h"
#include "config/devices.h"
#include "host/net/netdevs.h"
#include "host/system/restart_marks.h"
#include "host/system/udev.h"
#include "settings/names.h"
#include "settings/records.h"
#include "settings/roce.h"
#include "settings/soft.h"

#include <set>

namespace rdma_stack {
namespace {

using Outcome = Difference::Outcome;

constexpr const char* names_lock_path = "/run/rdma-stack/names.lock";
// While it is there, the names may be halfway, and any event finishes them.
constexpr const char* renaming_mark_path = "/run/rdma-stack/renaming";
// Spares our udev rule a program for each interface and each renamed device.
constexpr const char* nothing_declared_path = "/run/rdma-stack/nothing-declared";

// The device has had its settings. The text lists the indexes of the interfaces that have had theirs.
constexpr const char* applied = "applied";
// udev has told us of the device.
constexpr const char* announced = "announced";

constexpr Milliseconds event_patience = 1000;
constexpr Milliseconds long_patience = 60'000;

bool is_wrong(const Difference& difference) {
    return difference.outcome == Outcome::failed || difference.outcome == Outcome::unsupported;
}

class SettingsPass {
public:
    SettingsPass(const Root& root, const Config& config, const SettingsRequest& request)
        : root_(root), config_(config), request_(request), by_hand_(request.occasion == Occasion::by_hand),
          in_event_(request.occasion == Occasion::udev_event), acts_(!request.dry_run && root.live()) {}

    SettingsResult run(const std::vector<DeviceEntry>& covered) {
        const bool has_hooks = !list_hooks(root_).empty();
        const bool declared = has_hooks || declares_settings(config_) || !config_.soft_devices.empty();
        // A configuration that cannot be read now may declare something.
        if (acts_)
            set_mark(nothing_declared_path, !declared && config_.errors.empty());
        if (request_.occasion == Occasion::other)
            return {};
        if (Lock::holder(root_, restart_lock_path) == Lock::Holder::other_process)
            return {.skipped_for_restart = declared};
        if (acts_ && request_.event.action == "add" && request_.event.subsystem == "infiniband")
            for (const DeviceEntry& device : covered)
                remember([&] { take_as_new(device, covered.size() == 1); });

        const bool any_new = std::ranges::any_of(covered, [&](const auto& d) { return !has_had_settings(root_, d); });
        if (acts_ && any_new)
            remember([&] { forget_gone_devices(root_); });
        if (!declared) {
            // So that a later configuration waits for `apply`, and does not reach a device in use by surprise.
            for (const DeviceEntry& device : acts_&& any_new ? covered : std::vector<DeviceEntry>())
                remember([&] { DeviceRecord(root_, device).set(applied); });
        } else if (request_.occasion == Occasion::watcher) {
            result_.unfinished = any_new;
        } else {
            make_devices_and_names(covered, any_new);
            set_roce_settings(covered);
            result_.unfinished |= has_hooks && (request_.occasion == Occasion::restart || (in_event_ && any_new));
        }
        return std::move(result_);
    }

private:
    // The settings matter more than our memory of them.
    static void remember(const std::function<void()>& work) {
        Strings errors;
        attempt(errors, work);
        for (const std::string& error : errors)
            log_debug(error);
    }

    void set_mark(const char* path, bool wanted) const {
        remember([&] { wanted ? leave_mark(root_, path) : void(root_.remove(path)); });
    }

    // A device that returns from another namespace keeps its id, but not its settings.
    void take_as_new(const DeviceEntry& device, bool certain) const {
        const DeviceRecord record(root_, device);
        if (!request_.event.replayed && certain && record.get(announced)) {
            record.forget(applied);
            forget_hooks(root_, device);
        }
        record.set(announced);
    }

    void add(const Differences& differences) {
        result_.differences.insert(result_.differences.end(), differences.begin(), differences.end());
    }

    void make_devices_and_names(const std::vector<DeviceEntry>& covered, bool any_new) {
        // rdma-core renames on every "add", and finds the device by a name that may be another's by then.
        const bool added = request_.event.action == "add" && request_.event.subsystem == "infiniband";
        const bool renames = by_hand_ || any_new || added || root_.exists(renaming_mark_path);
        std::optional<Lock> turn;
        if (acts_ && (renames || !config_.soft_devices.empty()))
            remember([&] { turn = Lock::take(root_, names_lock_path, long_patience); });
        if (renames)
            set_names(covered);
        for (const SoftDevice& soft : config_.soft_devices)
            if (by_hand_ || request_.occasion == Occasion::restart ||
                (request_.event.subsystem == "net" && base_name(request_.event.path) == soft.netdev))
                if (const auto difference = make_soft_device(root_, config_, soft, acts_))
                    add({*difference});
    }

    RenamePlan read_and_plan_names(const std::set<std::uint64_t>& covered) {
        std::map<std::string, bool> is_covered;
        for (const DeviceEntry& device : list_device_entries(root_))
            is_covered[device.name] = covered.contains(device.id);
        std::vector<NamedDevice> devices = read_named_devices(root_, config_, result_.config_errors);
        for (NamedDevice& device : devices) {
            device.covered = !by_hand_ || is_covered[device.name];
            device.held_by_udev = in_event_ && !is_covered[device.name] && udev_is_handling(root_, device.name);
        }
        return plan_renames(std::move(devices));
    }

    void set_names(const std::vector<DeviceEntry>& covered) {
        std::set<std::uint64_t> ids;
        for (const DeviceEntry& device : covered)
            ids.insert(device.id);
        // A device that probes meanwhile may take a name that was free.
        for (int tries_left = 3;; --tries_left) {
            const RenamePlan plan = read_and_plan_names(ids);
            if (acts_ && !plan.steps.empty())
                set_mark(renaming_mark_path, true);
            Differences done = rename_devices(plan.steps, acts_);
            const bool again = tries_left > 0 && std::erase_if(done, is_wrong) > 0;
            add(done);
            if (!again)
                return acts_ ? set_mark(renaming_mark_path, plan.waits_for_udev) : void();
        }
    }

    // Of the interface that a setting is on. Empty for a setting of a port.
    std::string link_index(const RoceSetting& setting) const {
        const bool of_link = setting.key == RoceKey::trust || setting.key == RoceKey::pfc;
        return of_link ? root_.value(netdev_path(setting.place, "ifindex")).value_or("") : "";
    }

    // In a child, since it asks the firmware.
    Differences set_on_device(const DeviceEntry& device, const DeviceSettings& declared) const {
        const DeviceRecord record(root_, device);
        std::optional<Lock> turn;
        bool busy = false;
        if (acts_)
            remember([&] { busy = !(turn = record.lock("settings", in_event_ ? 0 : long_patience)); });
        if (busy)
            return {stalled(device)};
        const auto earlier = by_hand_ ? std::nullopt : record.get(applied);
        std::vector<RoceSetting> found = read_roce_settings(root_, device.name, declared);
        std::set<std::string> links;
        for (const RoceSetting& setting : found)
            links.insert(link_index(setting));
        if (earlier)
            std::erase_if(found, [&](const RoceSetting& setting) {
                return link_index(setting).empty() || contains(words(*earlier), link_index(setting));
            });
        Differences done;
        for (const RoceChange& change : roce_changes(found, declared))
            done.push_back(change_roce_setting(root_, device.name, change, !request_.dry_run));
        // Just after a device appears, its interface, its driver's files or configfs may still be on their way.
        if (in_event_ && std::ranges::any_of(done, is_wrong))
            std::ranges::for_each(done, [](Difference& d) { d.outcome = is_wrong(d) ? Outcome::deferred : d.outcome; });
        else if (!request_.dry_run)
            remember([&] { record.set(applied, join(links, " ")); });
        return done;
    }

    Difference stalled(const DeviceEntry& device) const {
        return {.device = device.name,
                .key = "settings",
                .outcome = in_event_ ? Outcome::deferred : Outcome::failed,
                .cause = "the driver does not answer"};
    }

    void set_roce_settings(const std::vector<DeviceEntry>& covered) {
        // They may have been renamed.
        std::vector<DeviceEntry> devices = list_device_entries(root_);
        std::erase_if(devices, [&](const DeviceEntry& device) {
            return std::ranges::find(covered, device.id, &DeviceEntry::id) == covered.end() ||
                   (in_event_ && request_.event.subsystem != "net" && has_had_settings(root_, device));
        });
        const DeviceConfigs configured = configure_devices(root_, config_, names_of(devices));
        const auto call = [&](std::size_t i) {
            return differences_to_json(set_on_device(devices[i], configured.devices[i].settings)).dump(false);
        };
        const auto finish_late = [](std::size_t, const std::string& answer) {
            for (const Difference& difference : differences_from_json(Json::parse(answer)))
                log_message(is_wrong(difference) ? Level::error : Level::info, difference_text(difference));
        };
        const auto answers =
            call_past_stalls({devices.size(), call, finish_late}, in_event_ ? event_patience : long_patience);
        for (std::size_t i = 0; i < devices.size(); ++i)
            add(answers[i] ? differences_from_json(Json::parse(*answers[i])) : Differences{stalled(devices[i])});
        result_.unfinished = std::ranges::count(result_.differences, Outcome::deferred, &Difference::outcome) > 0;
    }

    const Root& root_;
    const Config& config_;
    const SettingsRequest& request_;
    const bool by_hand_;
    const bool in_event_;
    // Whether it may change the kernel and our marks.
    const bool acts_;
    SettingsResult result_;
};

} // namespace

SettingsResult apply_settings(const Root& root, const Config& config, const std::vector<DeviceEntry>& covered,
                              const SettingsRequest& request) {
    return SettingsPass(root, config, request).run(covered);
}

Differences read_differences(const Root& root, const Config& config, const Strings& devices, bool with_soft,
                             Strings& config_errors) {
    Differences differences;
    if (!declares_settings(config) && config.soft_devices.empty())
        return differences;
    const DeviceConfigs configured = configure_devices(root, config, devices);
    config_errors.insert(config_errors.end(), configured.errors.begin(), configured.errors.end());
    for (std::size_t i = 0; i < devices.size(); ++i) {
        const DeviceSettings& declared = configured.devices[i].settings;
        if (const auto name = declared.name ? declared.name : declared_soft_name(root, config, devices[i]);
            name && name != devices[i])
            differences.push_back({devices[i], "name", "", devices[i], *name});
        for (const RoceChange& change : roce_changes(read_roce_settings(root, devices[i], declared), declared))
            differences.push_back(change_roce_setting(root, devices[i], change, false));
    }
    for (const SoftDevice& soft : config.soft_devices)
        if (const auto difference = with_soft ? make_soft_device(root, config, soft, false) : std::nullopt)
            differences.push_back(*difference);
    return differences;
}

bool has_had_settings(const Root& root, const DeviceEntry& device) {
    return DeviceRecord(root, device).get(applied).has_value();
}

} // namespace rdma_stack
