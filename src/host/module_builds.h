#pragma once

#include "base/root.h"

namespace rdma_stack {

// The other kernel release that a module was built for, if the running kernel has no build of its own: the one in
// the file's vermagic or, with no file, the newest that has the module installed. Throws Error.
std::optional<std::string> read_foreign_release(const Root& root, const std::string& module);

} // namespace rdma_stack
