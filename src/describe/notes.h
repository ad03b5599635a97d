#pragma once

#include "base/root.h"

namespace rdma_stack {

// Held for a pass over the descriptions.
inline constexpr const char* lock_path = "/run/rdma-stack/lock";
// A watcher holds a shared lock on it, which anyone can see.
inline constexpr const char* watcher_lock_path = "/run/rdma-stack/watcher.lock";

// What a caller leaves in /run without holding the lock, for whoever holds it next.

// "STAMP NAME": the stamp tells a new lease from one that was already taken into account.
inline constexpr const char* lease_note_path = "/run/rdma-stack/lease";
// "Make one more pass over all devices."
inline constexpr const char* pending_path = "/run/rdma-stack/pending";

// Nothing unless the note holds a valid host name.
std::optional<std::string> name_in_lease_note(std::string_view note);

// Throws Error.
void leave_lease_note(const Root& root, const std::string& name);

} // namespace rdma_stack
