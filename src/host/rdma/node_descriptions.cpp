#include "host/rdma/node_descriptions.h"

#include "base/error.h"
#include "host/rdma/devices.h"

#include <fcntl.h>
#include <sys/stat.h>

namespace rdma_stack {
namespace {

// Leaves room under the usual limit of 1024 open files.
constexpr std::size_t max_kept_files = 900;

// Unlike sysfs, an ordinary file system soon hands out an inode number again.
std::uint64_t id_in_copy(const Root& root, const DirectoryEntry& entry) {
    struct statx status {};
    const Fd directory = root.open(device_path(entry.name, ""), O_PATH);
    if (!directory || statx(directory.get(), "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status) != 0)
        return entry.inode;
    return status.stx_ino ^ (std::uint64_t{status.stx_btime.tv_nsec} << 32);
}

} // namespace

std::vector<DeviceEntry> NodeDescriptions::list() {
    std::vector<DeviceEntry> devices;
    // sysfs numbers its nodes without reuse, and renames them in place.
    for (DirectoryEntry& entry : root_.entries(devices_directory)) {
        const std::uint64_t id = root_.live() ? entry.inode : id_in_copy(root_, entry);
        devices.push_back({std::move(entry.name), id});
    }
    const auto kept = [&](const DeviceEntry& device) { return files_.contains(device.id); };
    if (static_cast<std::size_t>(std::count_if(devices.begin(), devices.end(), kept)) < files_.size()) {
        std::unordered_map<std::uint64_t, Fd> present;
        for (const DeviceEntry& device : devices)
            present.insert(files_.extract(device.id));
        files_ = std::move(present);
    }
    return devices;
}

const Fd* NodeDescriptions::kept_file(const DeviceEntry& device) {
    if (const auto kept = files_.find(device.id); kept != files_.end())
        return &kept->second;
    if (!keep_open_ || files_.size() >= max_kept_files)
        return nullptr;
    Fd file = root_.open(device_path(device.name, "node_desc"), O_RDWR);
    // Had the name passed to another device since the listing, we would write to the wrong one for ever.
    struct stat link {};
    if (!file || lstat(cat(devices_directory, '/', device.name).c_str(), &link) != 0 || link.st_ino != device.id)
        return nullptr;
    return &files_.emplace(device.id, std::move(file)).first->second;
}

std::optional<std::string> NodeDescriptions::read(const DeviceEntry& device) {
    const Fd* kept = kept_file(device);
    const Fd opened = kept != nullptr ? Fd() : root_.open(device_path(device.name, "node_desc"), O_RDONLY);
    const Fd& file = kept != nullptr ? *kept : opened;
    char buffer[128];
    const ssize_t size = file ? pread(file.get(), buffer, sizeof buffer, 0) : -1;
    if (const int code = errno; size < 0 && !is_gone(code))
        throw Error("cannot read the description", code);
    if (size < 0)
        return std::nullopt;
    return std::string(buffer, size > 0 && buffer[size - 1] == '\n' ? size - 1 : size);
}

void NodeDescriptions::write(const DeviceEntry& device, std::string_view text) {
    if (const Fd* kept = kept_file(device))
        write_once(*kept, text, device.name);
    else
        root_.write(device_path(device.name, "node_desc"), text);
}

bool is_gone(int code) {
    return code == ENOENT || code == ENODEV;
}

} // namespace rdma_stack
