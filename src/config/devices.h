#pragma once

#include "config/config.h"

namespace rdma_stack {

// What all sections together say about one device, with %i replaced.
struct DeviceConfig {
    std::string format;
    bool manage = true;
    // Empty for an SMI sub-device.
    DeviceSettings settings;
    // Of each key that a [device] or [group] section sets.
    Origins origins;
    // Of the line that such a key won over last.
    Origins overruled;
    Strings groups;
};

struct DeviceConfigs {
    // One for each device that was asked about, in that order.
    std::vector<DeviceConfig> devices;
    // "FILE:LINE: cause", for each name that one of these would share with another device. Neither gets it.
    Strings errors;
};

// Where several sections match a device, the line that was read last wins.
DeviceConfigs configure_devices(const Root& root, const Config& config, const Strings& devices);
// The same for a pass. It looks at other devices only for a group that chooses by distance, so a name is unique only
// among these.
DeviceConfigs configure_among(const Root& root, const Config& config, const Strings& devices);

bool any_format_uses(const Config& config, char code);
// Whether any section has a name or a RoCE setting.
bool declares_settings(const Config& config);

struct UnusedSection {
    std::string origin;
    // "device mlx5_9"
    std::string header;
    // May be empty.
    std::string hint;
    // It matches a device in another network namespace.
    bool is_elsewhere = false;
};

// The [device] sections that match nothing here.
std::vector<UnusedSection> unused_sections(const Root& root, const Config& config);

} // namespace rdma_stack
