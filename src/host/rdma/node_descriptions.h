#pragma once

#include "base/root.h"

#include <unordered_map>

namespace rdma_stack {

// The id stays through a rename, and changes when the driver registers the device anew.
struct DeviceEntry {
    std::string name;
    std::uint64_t id = 0;
};

// The node_desc files of all devices.
class NodeDescriptions {
public:
    // Keeping the files open saves a path walk on each access. It pins no module.
    NodeDescriptions(Root root, bool keep_open) : root_(std::move(root)), keep_open_(keep_open && root_.live()) {}

    // In no order.
    std::vector<DeviceEntry> list();
    // Without the newline that sysfs adds. Nothing if the device is gone. Throws Error.
    std::optional<std::string> read(const DeviceEntry& device);
    // Throws Error.
    void write(const DeviceEntry& device, std::string_view text);

private:
    const Fd* kept_file(const DeviceEntry& device);

    Root root_;
    bool keep_open_;
    std::unordered_map<std::uint64_t, Fd> files_;
};

// Whether an errno means that the device was removed or renamed meanwhile.
bool is_gone(int code);

} // namespace rdma_stack
