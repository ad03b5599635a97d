#include "config/devices.h"
#include "settings/roce.h"
#include "settings/settings.h"
#include "settings/soft.h"

namespace rdma_stack {
namespace {

// Some drivers refuse only the write itself, and a job that was in the way is not looked for again.
void add_what_apply_found(const Root& root, Differences& differences) {
    std::map<std::string, Differences> left_undone;
    for (const DeviceEntry& device : list_device_entries(root))
        if (auto record = read_work_record(root, device.id))
            left_undone[device.name] = std::move(record->left_undone);
    for (Difference& each : differences) {
        for (const Difference& earlier : left_undone[each.device]) {
            if (each.outcome == Difference::Outcome::planned && each.key == earlier.key &&
                each.place == earlier.place && each.wanted == earlier.wanted) {
                each.outcome = earlier.outcome;
                each.cause = earlier.cause;
            }
        }
    }
}

} // namespace

Differences read_differences(const Root& root, const Config& config, const Strings& devices, bool with_soft,
                             Strings& config_errors) {
    Differences differences;
    if (!declares_settings(config) && config.soft_devices.empty())
        return differences;
    const DeviceConfigs configured = configure_devices(root, config, devices);
    config_errors.insert(config_errors.end(), configured.errors.begin(), configured.errors.end());
    SoftDevices soft_devices(root, config);
    for (std::size_t i = 0; i < devices.size(); ++i) {
        const DeviceSettings& declared = configured.devices[i].settings;
        if (const auto name = declared.name ? declared.name : soft_devices.declared_name(devices[i]);
            name && name != devices[i])
            differences.push_back({devices[i], "name", "", devices[i], *name});
        for (const RoceChange& change : roce_changes(read_roce_settings(root, devices[i], declared), declared))
            differences.push_back(change_roce_setting(root, devices[i], change, false));
    }
    if (!differences.empty())
        add_what_apply_found(root, differences);
    for (const SoftDevice& soft : config.soft_devices)
        if (const auto difference = with_soft ? soft_devices.make(soft, false) : std::nullopt)
            differences.push_back(*difference);
    return differences;
}

} // namespace rdma_stack
