#include "settings/records.h"

#include "base/error.h"
#include "base/log.h"
#include "host/net/netdevs.h"

#include <set>

namespace rdma_stack {
namespace {

constexpr const char* records_directory = "/run/rdma-stack/devices";

} // namespace

std::string link_fact(const Root& root, std::string_view link) {
    return "link-" + root.value(netdev_path(link, "ifindex")).value_or("");
}

std::string last_kernel_event(const Root& root) {
    return root.value("/sys/kernel/uevent_seqnum").value_or("");
}

std::string DeviceRecord::path_of(std::string_view fact) const {
    return cat(records_directory, '/', id_, '.', fact);
}

std::optional<std::string> DeviceRecord::get(std::string_view fact) const {
    return root_.read(path_of(fact));
}

bool DeviceRecord::may_be_locked(std::string_view purpose) const {
    return Lock::holder(root_, path_of(cat(purpose, ".lock"))) != Lock::Holder::nobody;
}

void DeviceRecord::set(std::string_view fact, std::string_view text) const {
    if (get(fact) == text)
        return;
    root_.make_directory(records_directory);
    try {
        root_.replace(path_of(fact), text);
    } catch (const Error&) {
        root_.replace(path_of(fact), "");
    }
}

void DeviceRecord::forget(std::string_view fact) const {
    root_.remove(path_of(fact));
}

std::optional<Lock> DeviceRecord::lock(std::string_view purpose, Milliseconds patience) const {
    root_.make_directory(records_directory);
    return Lock::take(root_, path_of(cat(purpose, ".lock")), patience);
}

void forget_gone_devices(const Root& root) {
    // In this order, so that a device which appears in between keeps its record.
    const std::vector<DirectoryEntry> files = root.entries(records_directory);
    std::set<std::uint64_t> present;
    for (const DeviceEntry& device : list_device_entries(root))
        present.insert(device.id);
    for (const DirectoryEntry& file : files)
        if (const auto id = parse_number<std::uint64_t>(split(file.name, '.')[0]); id && !present.contains(*id))
            root.remove(cat(records_directory, '/', file.name));
}

void remember(const std::function<void()>& work) {
    try {
        work();
    } catch (const Error& error) {
        log_debug(error.what());
    }
}

void set_mark(const Root& root, const std::string& path, bool wanted) {
    remember([&] { wanted ? leave_mark(root, path) : void(root.remove(path)); });
}

} // namespace rdma_stack
