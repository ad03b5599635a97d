#pragma once

namespace rdma_stack {

// For a daemon that has started up: unmaps the read-only pages of the program and its libraries. Those that are still
// in use come back from the page cache. The rest, such as symbol tables, become the first that the kernel reclaims.
void release_start_up_pages();

} // namespace rdma_stack
