#pragma once

#include "load/load.h"

namespace rdma_stack {

// Tells our udev rule that more hardware with these drivers and protocols needs no module. The marks hold while the
// watcher's unit runs and these modules stay loaded. Without one, the rule only has more to do, so it throws nothing.
void mark_as_loaded(const Root& root, const Hardware& hardware, const std::vector<ModuleResult>& modules);

} // namespace rdma_stack
