#pragma once

#include "settings/settings.h"

namespace rdma_stack {

// What the two steps of apply_settings() share.
struct SettingsPass {
    const Root& root;
    const Config& config;
    const SettingsRequest& request;
    const std::vector<DeviceEntry>& covered;

    bool by_hand() const { return request.occasion == Occasion::by_hand; }
    bool in_event() const { return request.occasion == Occasion::udev_event; }
    // Whether it may change the kernel.
    bool acts() const { return root.live() && !request.dry_run; }
    bool covers(const DeviceEntry& device) const {
        return std::ranges::find(covered, device.id, &DeviceEntry::id) != covered.end();
    }
};

// Both throw Error.
void set_names_and_soft_devices(const SettingsPass& pass, bool any_new, SettingsResult& result);
void set_roce_settings(const SettingsPass& pass, SettingsResult& result);

} // namespace rdma_stack
