#pragma once

#include "base/lock.h"
#include "host/rdma/node_descriptions.h"

#include <functional>

namespace rdma_stack {

namespace fact {
// The device has had its settings. The text is the number of the kernel's last event before that.
inline constexpr const char* applied = "applied";
inline constexpr const char* hooks_due = "hooks-due";
} // namespace fact

// Like `applied`, for one of its interfaces.
std::string link_fact(const Root& root, std::string_view link);
std::string last_kernel_event(const Root& root);

// What has been done for a device since the kernel created it: one small file for each fact, so that passes over
// different devices share nothing.
class DeviceRecord {
public:
    DeviceRecord(Root root, const DeviceEntry& device) : root_(std::move(root)), id_(device.id) {}

    std::optional<std::string> get(std::string_view fact) const;
    bool may_be_locked(std::string_view purpose) const;
    // These throw Error. On a full /run, the fact is stored without its text.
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

// The settings matter more than our memory of them, so these two only log an Error.
void remember(const std::function<void()>& work);
void set_mark(const Root& root, const std::string& path, bool wanted);

} // namespace rdma_stack
