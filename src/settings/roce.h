#pragma once

#include "base/root.h"
#include "host/rdma/device_settings.h"
#include "settings/difference.h"

#include <span>

namespace rdma_stack {

// A lossless fabric depends on these, and the kernel forgets them with the device or its interface.
enum class RoceKey { mode, tos, traffic_class, trust, pfc };
inline constexpr RoceKey roce_keys[] = {RoceKey::mode, RoceKey::tos, RoceKey::traffic_class, RoceKey::trust,
                                        RoceKey::pfc};

inline bool is_of_link(RoceKey key) {
    return key == RoceKey::trust || key == RoceKey::pfc;
}

// One setting of one port or interface, as it was found.
struct RoceSetting {
    RoceKey key = RoceKey::mode;
    // The port's number or, for trust and pfc, the interface. Empty if the device has none that could have the setting.
    std::string place;
    // An enum's value, a number or a mask. Nothing if it is not set or cannot be read.
    std::optional<int> value;
    // Why it cannot be written. Empty if it can.
    std::string obstacle;
    // That is for lack of privilege or because this is a copy of a host, so nothing is known.
    bool hidden = false;
    // Why the value, though it reads back, may have no effect. Empty if it has.
    std::string doubt;
};

struct RoceChange {
    RoceSetting setting;
    int wanted = 0;
};

std::optional<int> declared_value(const DeviceSettings& declared, RoceKey key);
// As the configuration spells them.
std::string_view key_name(RoceKey key);
std::string value_text(RoceKey key, int value);

// At least one for each key. It asks the driver, so it may block. rdma_cm's two need root and the host's own /sys.
std::vector<RoceSetting> read_roce_settings(const Root& root, const std::string& device, std::span<const RoceKey> keys);
// Of the keys that are declared.
std::vector<RoceSetting> read_roce_settings(const Root& root, const std::string& device,
                                            const DeviceSettings& declared);

// What is equal is among them only if it is in doubt, and is not written: a write can reset a card's channels.
std::vector<RoceChange> roce_changes(const std::vector<RoceSetting>& found, const DeviceSettings& declared);

// Writes it and reads it back. Without `act`, it only says what it would do.
Difference change_roce_setting(const Root& root, const std::string& device, const RoceChange& change, bool act);

} // namespace rdma_stack
