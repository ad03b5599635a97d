#pragma once

#include "base/root.h"

#include <map>

namespace rdma_stack {

// By device, the file in /dev/infiniband that a job would open and that is not there, as in a container that was given
// only some adapters. Empty where no device has one: no job is meant to run there.
std::map<std::string, std::string> read_missing_device_files(const Root& root);

} // namespace rdma_stack
