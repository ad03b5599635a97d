#pragma once

#include "base/text.h"

namespace rdma_stack::audit {

// Appends the names in a list as Slurm and ClusterShell write it: "login1,gpu[001-128,200],rack[1-9/2]n[1-4]".
// Throws InputError, which does not say where the list is from.
void append_hosts(Strings& hosts, std::string_view list);

} // namespace rdma_stack::audit
