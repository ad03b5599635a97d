#pragma once

#include "base/clock.h"
#include "base/text.h"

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
    // DeviceEntry's.
    std::uint64_t id = 0;
    // When a write that had to wait should be tried again.
    std::optional<Milliseconds> due;
};

// mlx5_0: "old" -> "new"
std::string change_text(const Description& description);

} // namespace rdma_stack
