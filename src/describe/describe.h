#pragma once

#include "config/host_view.h"
#include "describe/description.h"

namespace rdma_stack {

// How every device stands, in natural order. Changes nothing, takes no lock and needs no root.
std::vector<Description> read_descriptions(const Root& root, const Config& config);

struct DescribeRequest {
    // Already checked.
    std::optional<std::string> lease_name;
    bool force = false;
    bool dry_run = false;
    // A pass that no person asked for backs off in a fight, and waits for a new device's final name.
    bool unattended = true;
    // How long a driver may take. Its firmware needs a few milliseconds, and a hook must not keep its caller waiting.
    Milliseconds patience = 500;
    // The devices to cover, if not all.
    std::optional<DeviceIds> only;
    // Those that are about to be given a declared name.
    DeviceIds awaiting_name;
    // For a dry run: the names that devices would have been given, by their present ones.
    std::map<std::string, std::string> planned_names;
};

struct DescribeResult {
    std::vector<Description> descriptions;
    // The lock was busy, and its holder will do our work.
    bool deferred = false;
    // Why the state could not be stored.
    std::optional<std::string> state_error;
};

// The configuration's placeholders, and the distro's.
Strings read_placeholders(const Root& root, const Config& config);

// One pass, under the lock, with the host name as it is inside it. Throws Error.
DescribeResult describe(const Root& root, const HostView& view, const DescribeRequest& request);

// Puts back an override that a driver reload lost, so that it counts as one again. Throws Error.
void restore_override(const Root& root, const std::string& device, const std::string& text);

} // namespace rdma_stack
