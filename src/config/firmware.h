#pragma once

#include "base/text.h"

namespace rdma_stack {

// Versions, globs, and least versions such as >=28.43.1014. Throws InputError for one that could never fit.
Strings parse_firmware(const std::string& value);
// For one of those.
bool firmware_fits(const std::string& wanted, const std::string& firmware);

} // namespace rdma_stack
