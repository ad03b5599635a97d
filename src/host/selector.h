#pragma once

#include "base/root.h"

#include <span>

namespace rdma_stack {

struct Selector {
    std::string text;
};

// Throws InputError.
Selector parse_selector(std::string_view text);
// For a [device] section: also refuses conditions that do not hold from the moment that a device appears.
Selector parse_device_selector(std::string_view text);

// Those of `devices` that any selector matches, in the same order. With no selector, all of them.
Strings select_devices(const Root& root, const Strings& devices, std::span<const Selector> selectors);

// Says that nothing matched, and lists what exists.
std::string no_match_message(const Root& root, std::span<const Selector> selectors);

} // namespace rdma_stack
