#pragma once

#include <string_view>

namespace rdma_stack::audit {

// A message of infiniband-diags, or of the shell that ran it on several hosts, after which nodes may be missing.
bool tells_of_failed_query(std::string_view line);

} // namespace rdma_stack::audit
