#pragma once

#include "base/root.h"

#include <unordered_set>

namespace rdma_stack {

// The id stays through a rename, and changes when the driver registers the device anew.
struct DeviceEntry {
    std::string name;
    std::uint64_t id = 0;

    bool operator==(const DeviceEntry&) const = default;
};

using DeviceIds = std::unordered_set<std::uint64_t>;

// In natural order.
std::vector<DeviceEntry> list_device_entries(const Root& root);
Strings names_of(const std::vector<DeviceEntry>& devices);
DeviceIds ids_of(const std::vector<DeviceEntry>& devices);
// Nothing if it is gone. It lists the devices only after a rename.
std::optional<std::string> name_now(const Root& root, const DeviceEntry& device);

// Without the newline that sysfs adds. Nothing if the device is gone. Throws Error.
std::optional<std::string> read_node_description(const Root& root, std::string_view device);
// It may block for as long as the firmware does. Throws Error.
void write_node_description(const Root& root, std::string_view device, std::string_view text);

// Whether an errno means that the device was removed or renamed meanwhile.
bool is_gone(int code);

} // namespace rdma_stack
