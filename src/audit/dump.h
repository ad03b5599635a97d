#pragma once

#include "audit/fabric.h"
#include "audit/input.h"

namespace rdma_stack::audit {

// Reads the output of infiniband-diags, as printed or as a terminal logged it. Throws InputError.
Fabric read_dump(const Input& input);

} // namespace rdma_stack::audit
