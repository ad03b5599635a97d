#pragma once

#include "base/root.h"

namespace rdma_stack {

// A restart's temporary deny list, which keeps udev and other packages' rules from loading modules. These throw Error.

// On the live host. It also makes udev read the options in modprobe.d anew.
void write_deny_list(const Strings& modules);
void remove_deny_list(const Root& root);

} // namespace rdma_stack
