#include "host/system/processes.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

namespace rdma_stack {
namespace {

std::string_view status_field(std::string_view status, std::string_view name) {
    for (const std::string_view line : words(status, "\n"))
        if (const auto field = words(line); field.size() > 1 && field[0] == name)
            return field[1];
    return "";
}

// The outermost unit, so that a container's opensm.service is not taken for the host's.
std::string unit_in(std::string_view control_groups) {
    for (const std::string_view line : words(control_groups, "\n")) {
        if (!line.starts_with("0::") && line.find(":name=systemd:") == std::string_view::npos)
            continue;
        for (const std::string_view part : words(line.substr(std::min(line.find('/'), line.size())), "/"))
            if (!part.ends_with(".slice"))
                return cat(part);
    }
    return "";
}

} // namespace

std::vector<int> list_processes(const Root& root) {
    std::vector<int> pids;
    for (const std::string& entry : root.list("/proc"))
        if (const auto pid = parse_number<int>(entry))
            pids.push_back(*pid);
    return pids;
}

bool is_running(const Root& root, std::string_view command) {
    return std::ranges::any_of(list_processes(root),
                               [&](int pid) { return root.value(cat("/proc/", pid, "/comm")) == command; });
}

Process read_process(const Root& root, int pid) {
    const std::string directory = cat("/proc/", pid, '/');
    const std::string status = root.read(directory + "status").value_or("");
    return {.pid = pid,
            .parent = parse_number<int>(status_field(status, "PPid:")).value_or(0),
            .command = root.value(directory + "comm").value_or(cat(status_field(status, "Name:"))),
            .uid = parse_number<uid_t>(status_field(status, "Uid:")),
            .unit = unit_in(root.read(directory + "cgroup").value_or(""))};
}

std::string user_name(const Root& root, std::optional<uid_t> uid) {
    if (!uid)
        return "unknown";
    const std::string accounts = root.read("/etc/passwd", 64 << 20).value_or("");
    for (const std::string_view line : words(accounts, "\n"))
        if (const auto field = split(line, ':'); field.size() > 2 && parse_number<uid_t>(field[2]) == uid)
            return cat(field[0]);
    return cat(*uid);
}

std::vector<OpenFile> read_open_files(const Root& root, int pid) {
    std::vector<OpenFile> files;
    const std::string directory = cat("/proc/", pid, "/fd/");
    for (const DirectoryEntry& entry : root.entries(directory)) {
        const std::string path = directory + entry.name;
        OpenFile file{.target = root.link_target(path).value_or(""), .path = path};
        // A container may give a device file any name. DONT_SYNC keeps a dead file server from holding us up.
        struct statx status {};
        if (root.live() && file.target.starts_with('/') &&
            statx(AT_FDCWD, path.c_str(), AT_STATX_DONT_SYNC, STATX_TYPE, &status) == 0)
            file.file_system = makedev(status.stx_dev_major, status.stx_dev_minor);
        if (S_ISCHR(status.stx_mode))
            file.device_number = cat(status.stx_rdev_major, ':', status.stx_rdev_minor);
        files.push_back(std::move(file));
    }
    return files;
}

} // namespace rdma_stack
