#pragma once

#include "base/root.h"
#include "config/config.h"
#include "settings/difference.h"

namespace rdma_stack {

// The name of the [soft] section whose device this is, by its type and interface.
std::optional<std::string> declared_soft_name(const Root& root, const Config& config, const std::string& device);

// Makes the device, if its interface is there and has none of that type. Nothing if there is nothing to do or say.
// Without `act`, it only says what it would do.
std::optional<Difference> make_soft_device(const Root& root, const Config& config, const SoftDevice& soft, bool act);

} // namespace rdma_stack
