#pragma once

#include "base/text.h"

namespace rdma_stack {

// Versions, globs, and least versions such as >=28.43.1014. Throws InputError for one that could never fit.
Strings parse_firmware(const std::string& value);
// Of several least versions, each holds for the firmware with its own first number, which is the family of cards.
bool firmware_fits(const Strings& wanted, const std::string& firmware);

} // namespace rdma_stack
