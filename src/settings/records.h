#pragma once

#include "base/lock.h"
#include "host/rdma/node_descriptions.h"

namespace rdma_stack {

// What has been done for a device since the kernel created it: one small file for each fact, so that passes over
// different devices share nothing.
class DeviceRecord {
public:
    DeviceRecord(Root root, const DeviceEntry& device) : root_(std::move(root)), id_(device.id) {}

    std::optional<std::string> get(std::string_view fact) const;
    // These throw Error.
    void set(std::string_view fact, std::string_view text = "") const;
    void forget(std::string_view fact) const;
    std::optional<Lock> lock(std::string_view purpose, Milliseconds patience) const;

private:
    std::string path_of(std::string_view fact) const;

    Root root_;
    std::uint64_t id_;
};

// Throws Error.
void forget_gone_devices(const Root& root);

} // namespace rdma_stack
