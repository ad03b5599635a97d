#pragma once

#include "audit/fabric.h"
#include "audit/input.h"
#include "base/text.h"

namespace rdma_stack::audit {

// A file, or the list itself where it has a range or a comma and no file is called so. Throws InputError.
Input host_list_input(const std::string& file_or_list);

// Reads names and ranges, one a line or between commas, or the host column of a table. Throws InputError.
Strings read_hosts(const Input& input);

// Those that are no word of any adapter's description: each once, in the order given.
Strings absent_hosts(const Strings& hosts, const Fabric& fabric);

} // namespace rdma_stack::audit
