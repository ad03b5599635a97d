#pragma once

#include "config/devices.h"
#include "settings/pass.h"

namespace rdma_stack {

bool has_due_roce_settings(const WorkRecord& record);

// Sets the RoCE settings that are due for some devices, and by hand all of them. It calls into drivers.
class RoceWork {
public:
    RoceWork(const SettingsPass& pass, std::vector<DeviceEntry> devices) : pass_(pass), devices_(std::move(devices)) {}

    // For the device at that place.
    StepOutcome set(std::size_t index);

private:
    void read_declared();

    const SettingsPass& pass_;
    std::vector<DeviceEntry> devices_;
    // By id, once the names are set. A device that is stuck has none.
    std::optional<std::map<std::uint64_t, DeviceSettings>> declared_;
};

} // namespace rdma_stack
