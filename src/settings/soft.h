#pragma once

#include "host/modules/modules.h"
#include "host/net/netdevs.h"
#include "settings/pass.h"

#include <set>

namespace rdma_stack {

// The [soft] sections, and the host at one moment.
class SoftDevices {
public:
    SoftDevices(const Root& root, const Config& config) : root_(root), config_(config), netdevs_(root) {}

    // The name of the section whose device this is, by its type and interface.
    std::optional<std::string> declared_name(const std::string& device);
    // Makes the device, if its interface is there and has none of that type. Nothing if there is nothing to do or say.
    // Without `act`, it only says what it would do.
    std::optional<Difference> make(const SoftDevice& soft, bool act);

private:
    bool is_leaving(const std::string& device);
    bool exists(const SoftDevice& soft);
    std::string obstacle_to(const SoftDevice& soft);

    const Root& root_;
    const Config& config_;
    Netdevs netdevs_;
    // The declared names of the sections that have a device.
    std::optional<std::set<std::string>> present_;
    std::optional<Strings> registered_;
    std::map<std::string, ModuleState> modules_;
};

// A soft device is due from the moment that its interface appears. Returns whether any is due.
bool queue_soft_devices(const SettingsPass& pass);
// Makes those that are due, and by hand all. It calls into drivers.
void make_soft_devices(const SettingsPass& pass, StepOutcome& outcome);

} // namespace rdma_stack
