#pragma once

#include "base/clock.h"
#include "config/config.h"

#include <unordered_set>

namespace rdma_stack {

// Why a description reads as it does.
enum class Reason {
    ours,
    // Someone else's text, kept until describe --force.
    overridden,
    waiting_for_name,
    unmanaged,
    // The driver takes no description.
    unsupported,
    // Not the wanted text, and due to be replaced.
    pending,
    // The same, but the write failed.
    failed,
    // The description cannot be read.
    unknown,
};

// The name in JSON: "ours", "override", "waiting", "unmanaged", "unsupported", "pending", "failed", "unknown".
std::string_view reason_name(Reason reason);
// A few words for people.
std::string_view reason_text(Reason reason);

struct Description {
    std::string device;
    Reason reason = Reason::unknown;
    // As it reads now, without a final newline. Untrusted.
    std::optional<std::string> text;
    std::optional<std::string> wanted;
    // The host's part of `wanted` lost its middle.
    bool shortened = false;
    // What this pass replaced.
    std::optional<std::string> replaced;
    std::string error;
};

// How every device stands, in natural order. Changes nothing, takes no lock and needs no root.
std::vector<Description> read_descriptions(const Root& root, const Config& config);

// Only a person's call ignores back-off, and does not wait for udev to finish with a new device.
enum class Caller { person, hook, watcher };

struct DescribeRequest {
    std::vector<Selector> selectors;
    // Already checked.
    std::optional<std::string> lease_name;
    bool force = false;
    bool dry_run = false;
    Caller caller = Caller::person;
    // In place of selectors: the ids of the devices to cover.
    std::optional<std::unordered_set<std::uint64_t>> only;
};

struct DescribeResult {
    std::vector<Description> descriptions;
    // The lock was busy, and its holder will do our work.
    bool deferred = false;
    // When a device that had to wait is due.
    std::optional<Milliseconds> retry_at;
    Strings config_errors;
    // Why the state could not be stored.
    Strings warnings;
};

// One pass, under the lock, with the configuration, host name and devices as they are inside it. Throws Error.
DescribeResult describe(const Root& root, const DescribeRequest& request);
// The same, for a caller that makes many. The descriptions come in no order.
struct Workspace;
DescribeResult describe(Workspace& workspace, DescribeRequest request);

// Puts back an override that a driver reload lost, so that it counts as one again. Throws Error.
void restore_override(const Root& root, const std::string& device, const std::string& text);

} // namespace rdma_stack
