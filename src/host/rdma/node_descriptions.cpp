#include "host/rdma/node_descriptions.h"

#include "base/error.h"
#include "host/rdma/devices.h"
#include "host/system/sos_report.h"

#include <fcntl.h>
#include <sys/stat.h>

namespace rdma_stack {
namespace {

std::uint64_t id_in_copy(const Root& root, const DirectoryEntry& entry, const SavedInodes& on_the_host) {
    if (on_the_host.contains(entry.name))
        return on_the_host.at(entry.name);
    // Unlike sysfs, an ordinary file system soon hands out an inode number again.
    struct statx status {};
    const Fd directory = root.open(device_path(entry.name, ""), O_PATH);
    if (!directory || statx(directory.get(), "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status) != 0)
        return entry.inode;
    return status.stx_ino ^ (std::uint64_t{status.stx_btime.tv_nsec} << 32);
}

} // namespace

std::vector<DeviceEntry> list_device_entries(const Root& root) {
    std::vector<DeviceEntry> devices;
    const SavedInodes on_the_host = read_saved_inodes(root, devices_directory);
    // sysfs numbers its nodes without reuse, and renames them in place.
    for (const DirectoryEntry& entry : root.entries(devices_directory))
        devices.push_back({entry.name, root.live() ? entry.inode : id_in_copy(root, entry, on_the_host)});
    std::ranges::sort(devices, natural_less, &DeviceEntry::name);
    return devices;
}

Strings names_of(const std::vector<DeviceEntry>& devices) {
    Strings names;
    for (const DeviceEntry& device : devices)
        names.push_back(device.name);
    return names;
}

DeviceIds ids_of(const std::vector<DeviceEntry>& devices) {
    DeviceIds ids;
    for (const DeviceEntry& device : devices)
        ids.insert(device.id);
    return ids;
}

std::optional<std::string> name_now(const Root& root, const DeviceEntry& device) {
    const auto link = status_of(root.open(cat(devices_directory, '/', device.name), O_PATH | O_NOFOLLOW));
    if (link && (root.live() ? link->st_ino : id_in_copy(root, {device.name}, {})) == device.id)
        return device.name;
    const std::vector<DeviceEntry> devices = list_device_entries(root);
    const auto found = std::ranges::find(devices, device.id, &DeviceEntry::id);
    return found == devices.end() ? std::nullopt : std::optional(found->name);
}

std::optional<std::string> read_node_description(const Root& root, std::string_view device) {
    const std::string path = device_path(device, "node_desc");
    std::optional<std::string> text = root.read_once(path);
    if (const int code = errno; !text && !is_gone(code))
        throw Error("cannot read the description", code);
    if (text && text->ends_with('\n'))
        text->pop_back();
    return text;
}

void write_node_description(const Root& root, std::string_view device, std::string_view text) {
    root.write(device_path(device, "node_desc"), text);
}

bool is_gone(int code) {
    return code == ENOENT || code == ENODEV;
}

} // namespace rdma_stack
