#include "base/log.h"
#include "base/stalls.h"
#include "config/devices.h"
#include "settings/records.h"
#include "settings/roce.h"
#include "settings/steps.h"

#include <set>

namespace rdma_stack {
namespace {

using Outcome = Difference::Outcome;

constexpr Milliseconds event_patience = 1000;
constexpr Milliseconds long_patience = 60'000;

Difference not_done(const SettingsPass& pass, const DeviceEntry& device, const char* cause) {
    return {.device = device.name,
            .key = "settings",
            .outcome = pass.in_event() ? Outcome::deferred : Outcome::failed,
            .cause = cause};
}

// In a child, since it asks the firmware.
Differences set_on_device(const SettingsPass& pass, const DeviceEntry& device, const DeviceSettings& declared) {
    const Root& root = pass.root;
    const DeviceRecord record(root, device);
    std::optional<Lock> turn;
    bool busy = false;
    if (pass.acts())
        remember([&] {
            turn = record.lock("settings", pass.in_event() ? 0 : long_patience);
            busy = !turn;
        });
    if (busy)
        return {not_done(pass, device, "the driver does not answer")};
    // The settings are found by the device's name, which may be another's after a wait.
    const auto name = name_now(root, device);
    if (!name)
        return {};
    if (pass.acts() && !record.get(fact::applied))
        remember([&] { make_hooks_due(root, device); });

    const std::string last_event = last_kernel_event(root);
    std::set<std::string> facts{fact::applied};
    std::vector<RoceSetting> due;
    for (RoceSetting& setting : read_roce_settings(root, *name, declared)) {
        const std::string done =
            is_of_link(setting.key) && !setting.place.empty() ? link_fact(root, setting.place) : fact::applied;
        facts.insert(done);
        if (pass.by_hand() || !record.get(done))
            due.push_back(std::move(setting));
    }
    Differences outcomes;
    for (const RoceChange& change : roce_changes(due, declared)) {
        if (name_now(root, device) != name)
            return {not_done(pass, device, "it was renamed meanwhile")};
        outcomes.push_back(change_roce_setting(root, *name, change, !pass.request.dry_run));
    }
    // Just after a device appears, its interface, its driver's files or configfs may still be on their way.
    if (pass.in_event() && std::ranges::any_of(outcomes, is_wrong)) {
        for (Difference& each : outcomes)
            each.outcome = is_wrong(each) ? Outcome::deferred : each.outcome;
    } else if (!pass.request.dry_run && name_now(root, device) == name) {
        for (const std::string& done : facts)
            if (!record.get(done))
                remember([&] { record.set(done, last_event); });
    }
    return outcomes;
}

void log_late_answer(std::size_t, const std::string& answer) {
    for (const Difference& difference : differences_from_json(Json::parse(answer)))
        log_message(is_wrong(difference) ? Level::error : Level::info, difference_text(difference));
}

} // namespace

void set_roce_settings(const SettingsPass& pass, SettingsResult& result) {
    // They may have been renamed.
    std::vector<DeviceEntry> devices = pass.covered.empty() ? pass.covered : list_device_entries(pass.root);
    const bool only_new = pass.in_event() && pass.request.event.subsystem != "net";
    std::erase_if(devices, [&](const DeviceEntry& device) {
        return !pass.covers(device) || (only_new && DeviceRecord(pass.root, device).get(fact::applied));
    });
    if (devices.empty())
        return;
    const DeviceConfigs configured = configure_devices(pass.root, pass.config, names_of(devices));
    const auto call = [&](std::size_t i) {
        return differences_to_json(set_on_device(pass, devices[i], configured.devices[i].settings)).dump(false);
    };
    const auto answers =
        call_past_stalls({devices.size(), call, log_late_answer}, pass.in_event() ? event_patience : long_patience);
    for (std::size_t i = 0; i < devices.size(); ++i)
        for (Difference& each : answers[i] ? differences_from_json(Json::parse(*answers[i]))
                                           : Differences{not_done(pass, devices[i], "the driver does not answer")}) {
            result.unfinished |= each.outcome == Outcome::deferred;
            result.differences.push_back(std::move(each));
        }
}

} // namespace rdma_stack
