#pragma once

#include "audit/fabric.h"
#include "audit/input.h"
#include "base/text.h"

namespace rdma_stack::audit {

// Reads a list of host names, one a line. Throws InputError.
Strings read_hosts(const Input& input);

// Those that are no word of any adapter's description: each once, in the order given.
Strings absent_hosts(const Strings& hosts, const Fabric& fabric);

} // namespace rdma_stack::audit
