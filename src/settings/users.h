#pragma once

#include "host/rdma/device_users.h"
#include "settings/difference.h"

namespace rdma_stack {

// Finds the jobs and the storage that a change would disturb. It reads the host once, when it is first asked. Where it
// cannot tell, it gives a user that says so.
class UserFinder {
public:
    // `services` is [restart] services.
    UserFinder(Root root, Strings services) : root_(std::move(root)), services_(std::move(services)) {}

    // From now on, what is held on this device makes nobody a user.
    void ignore(std::string device) { ignored_ = std::move(device); }

    // For a rename or a hook.
    Users of_devices(const Strings& devices) { return find(devices, {}); }
    // For what can take these links of the device down. That also reaches every other device on them, and the card's
    // virtual functions and sub-functions, in any namespace.
    Users of_card(const std::string& device, const Strings& links);

private:
    // `functions` are directories in sysfs. Whatever lies below one counts too.
    Users find(const Strings& devices, const Strings& functions);

    Root root_;
    Strings services_;
    std::optional<std::string> ignored_;
    std::optional<DeviceUsers> all_;
};

// "in use by pid 70 (lmp) and 3 more". There must be one.
std::string in_use_text(const Users& users);

} // namespace rdma_stack
