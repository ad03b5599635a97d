#pragma once

#include "base/root.h"

namespace rdma_stack {

// Has the rest of the settings and the site's hooks done outside this process, and does not wait. Throws Error.
void start_background_pass(const Root& root);
// That pass, again and again while it is asked for. It logs what it does. Throws Error.
void run_background_passes(const Root& root);

} // namespace rdma_stack
