#include "settings/snapshot.h"

#include "host/rdma/cm_defaults.h"
#include "settings/roce.h"

namespace rdma_stack {
namespace {

// In the order of RoceKey.
constexpr std::string_view stored_names[] = {"default_roce_mode", "default_roce_tos", "traffic_class", "trust", "pfc"};

std::string stored_key(const RoceSetting& setting) {
    return cat(setting.place, '/', stored_names[static_cast<int>(setting.key)]);
}

std::string stored_value(RoceKey key, int value) {
    return key == RoceKey::mode ? cat(kernel_mode_names[value]) : value_text(key, value);
}

std::optional<int> parse_stored(RoceKey key, const std::string& text) {
    const int values = key == RoceKey::mode || key == RoceKey::trust ? 2 : 256;
    for (int value = 0; value < values; ++value)
        if (stored_value(key, value) == text)
            return value;
    return std::nullopt;
}

} // namespace

SettingsSnapshot read_snapshot(const Root& root, const std::string& device) {
    SettingsSnapshot snapshot;
    for (const RoceSetting& setting : read_roce_settings(root, device, roce_keys))
        if (setting.value && setting.obstacle.empty())
            snapshot[stored_key(setting)] = stored_value(setting.key, *setting.value);
    return snapshot;
}

Strings restore_snapshot(const Root& root, const std::string& device, const SettingsSnapshot& saved) {
    Strings errors;
    for (const RoceSetting& setting :
         saved.empty() ? std::vector<RoceSetting>() : read_roce_settings(root, device, roce_keys)) {
        const auto entry = saved.find(stored_key(setting));
        const auto wanted = entry == saved.end() ? std::nullopt : parse_stored(setting.key, entry->second);
        if (!wanted || wanted == setting.value || !setting.obstacle.empty())
            continue;
        const Difference difference = change_roce_setting(root, device, {setting, *wanted}, true);
        if (difference.outcome != Difference::Outcome::set)
            errors.push_back(difference_text(difference));
    }
    return errors;
}

SettingsSnapshot with_declared(SettingsSnapshot saved, const DeviceSettings& declared) {
    for (auto& [name, text] : saved)
        for (const RoceKey key : roce_keys)
            if (const auto value = declared_value(declared, key);
                value && base_name(name) == stored_names[static_cast<int>(key)])
                text = stored_value(key, *value);
    return saved;
}

} // namespace rdma_stack
