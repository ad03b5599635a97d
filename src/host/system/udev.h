#pragma once

#include "base/root.h"

namespace rdma_stack {

// Whether udev is still at work on a new device, and so may yet rename it. udev stores its entry
// for a device that a rule has tagged before it runs that rule's programs.
bool udev_is_handling(const Root& root, const std::string& device);

// Whether our rule left the device to the watcher with another description than this.
bool udev_found_other_description(const Root& root, const std::string& device, std::string_view text);

// Waits until udev has handled the events so far, for some seconds at most. udev need not run.
void settle_udev();
// Makes udev look for changed rules at once.
void reload_udev();

} // namespace rdma_stack
