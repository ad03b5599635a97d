#pragma once

#include "base/clock.h"
#include "config/config.h"
#include "describe/description.h"

#include <unordered_set>

namespace rdma_stack {

// How every device stands, in natural order. Changes nothing, takes no lock and needs no root.
std::vector<Description> read_descriptions(const Root& root, const Config& config);

enum class Caller { person, restart, hook, watcher };

// A pass that an event brings respects back-off, and waits for udev to finish with a new device.
inline bool is_event(Caller caller) {
    return caller == Caller::hook || caller == Caller::watcher;
}

struct DescribeRequest {
    std::vector<Selector> selectors;
    // Already checked.
    std::optional<std::string> lease_name;
    bool force = false;
    bool dry_run = false;
    Caller caller = Caller::person;
    // In place of selectors: the ids of the devices to cover.
    std::optional<std::unordered_set<std::uint64_t>> only;
    // For a dry run: the names that devices would have been given, by their present ones.
    std::map<std::string, std::string> planned_names;
};

struct DescribeResult {
    std::vector<Description> descriptions;
    // The lock was busy, and its holder will do our work.
    bool deferred = false;
    // The ids of the devices that had to wait, and when the first of them is due.
    std::unordered_set<std::uint64_t> waiting;
    std::optional<Milliseconds> retry_at;
    // Why the state could not be stored.
    std::optional<std::string> state_error;
};

// The configuration's placeholders, and the distro's.
Strings read_placeholders(const Root& root, const Config& config);

// One pass, under the lock, with the configuration, host name and devices as they are inside it. Throws Error.
DescribeResult describe(const Root& root, const DescribeRequest& request);

// Puts back an override that a driver reload lost, so that it counts as one again. Throws Error.
void restore_override(const Root& root, const std::string& device, const std::string& text);

} // namespace rdma_stack
