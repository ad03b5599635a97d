#pragma once

#include "base/lock.h"

namespace rdma_stack {

// What a restart leaves in /run, for the commands that must respect it.
inline constexpr const char* restart_lock_path = "/run/rdma-stack/restart.lock";
inline constexpr const char* restart_journal_path = "/run/rdma-stack/restart.json";

} // namespace rdma_stack
