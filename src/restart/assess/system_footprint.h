#pragma once

#include "restart/assess/mounts.h"

namespace rdma_stack {

// What the system's own files stand on, followed through overlays, loop devices, partitions, LVM, RAID and btrfs.
class SystemFootprint {
public:
    SystemFootprint(const Root& root, const std::vector<Mount>& mounts);

    bool has(const Mount& mount) const { return contains(used_mounts_, &mount); }
    // Whether one of the disks lies below a directory of that name in sysfs, such as "host3".
    bool has_disk_below(const std::string& name) const;
    bool has_nvme_controller(const std::string& controller) const;
    // Their paths in sysfs.
    const Strings& disks() const { return disks_; }

private:
    void add_mount(const Mount* mount);
    void add_layer(const std::string& path, const Mount& user);
    void add_disk(const std::string& link, const Mount& user);

    const Root& root_;
    const std::vector<Mount>& mounts_;
    std::vector<const Mount*> used_mounts_;
    Strings disks_;
};

} // namespace rdma_stack
