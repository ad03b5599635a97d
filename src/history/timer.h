#pragma once

#include "config/config.h"

namespace rdma_stack {

enum class TimerStart { once_a_boot, always };

// Starts rdma-stack-sample.timer if a window is declared, and stops it again when none is left, unless the admin has
// enabled it. It does nothing without systemd. Throws Error.
void update_sample_timer(const Root& root, const Config& config, TimerStart start);

} // namespace rdma_stack
