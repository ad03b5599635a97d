#pragma once

#include "apply/apply.h"

namespace rdma_stack {

// Has the rest of the settings and the site's hooks done outside this process, and does not wait. Throws Error.
void start_background_pass(const Root& root);
// Before that pass looks at the host, so that a request which comes later starts another. Throws Error.
void begin_background_pass(const Root& root);

} // namespace rdma_stack
