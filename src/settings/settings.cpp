#include "settings/settings.h"

#include "config/devices.h"
#include "host/system/restart_marks.h"
#include "settings/records.h"
#include "settings/roce.h"
#include "settings/soft.h"
#include "settings/steps.h"

namespace rdma_stack {
namespace {

// A device or an interface that returns from another namespace keeps its id, but may not have kept its settings.
void forget_what_returned(const Root& root, const std::vector<DeviceEntry>& covered, const UdevEvent& event) {
    // With several, it is not known which of them the event is about.
    if (event.action != "add" || !event.number || (event.subsystem == "infiniband" && covered.size() != 1))
        return;
    const std::string done = event.subsystem == "net" ? link_fact(root, base_name(event.path)) : fact::applied;
    for (const DeviceEntry& device : covered) {
        const DeviceRecord record(root, device);
        if (const auto last_event = parse_number<std::uint64_t>(record.get(done).value_or(""));
            last_event && last_event < event.number)
            record.forget(done);
    }
}

} // namespace

SettingsResult apply_settings(const Root& root, const Config& config, const std::vector<DeviceEntry>& covered,
                              const SettingsRequest& request) {
    const bool acts = root.live() && !request.dry_run;
    const bool has_hooks = !list_hooks(root).empty();
    const bool declared = has_hooks || declares_settings(config) || !config.soft_devices.empty();
    // A configuration that cannot be read now may declare something.
    if (acts)
        set_mark(root, nothing_declared_path, !declared && config.errors.empty());
    if (request.occasion == Occasion::other)
        return {};
    if (acts)
        remember([&] { forget_what_returned(root, covered, request.event); });
    if (Lock::holder(root, restart_lock_path) == Lock::Holder::other_process)
        return {.skipped_for_restart = declared};

    std::vector<DeviceEntry> fresh = covered;
    std::erase_if(fresh, [&](const DeviceEntry& device) { return DeviceRecord(root, device).get(fact::applied); });
    if (acts && !fresh.empty())
        remember([&] { forget_gone_devices(root); });
    SettingsResult result;
    if (!declared) {
        // So that a later configuration waits for `apply`, and does not reach a device in use by surprise.
        for (const DeviceEntry& device : acts&& config.errors.empty() ? fresh : std::vector<DeviceEntry>())
            remember([&] { DeviceRecord(root, device).set(fact::applied, last_kernel_event(root)); });
        return result;
    }
    if (request.occasion == Occasion::watcher) {
        result.unfinished = !fresh.empty();
    } else {
        const SettingsPass pass{root, config, request, covered};
        set_names_and_soft_devices(pass, !fresh.empty(), result);
        set_roce_settings(pass, result);
    }
    if (request.occasion != Occasion::by_hand && request.occasion != Occasion::background)
        result.unfinished |=
            has_hooks && std::ranges::any_of(covered, [&](const auto& d) { return are_hooks_due(root, d); });
    return result;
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

} // namespace rdma_stack
