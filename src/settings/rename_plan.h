#pragma once

#include "base/text.h"

#include <functional>

namespace rdma_stack {

struct NamedDevice {
    // The kernel's, which stays through a rename.
    std::uint32_t index = 0;
    std::string name;
    std::optional<std::string> wanted;
    // Otherwise it is renamed only to make room.
    bool covered = true;
    // Someone else is about to rename it, and finds it by its present name.
    bool held_by_udev = false;
    // DeviceEntry's.
    std::uint64_t id = 0;
    // A job has it, so it keeps its name.
    bool in_use = false;
    // It gets its name even if a device in use must make room.
    bool has_right_of_way = false;
};

struct Rename {
    std::uint32_t index = 0;
    std::string from;
    std::string to;
    // `to` is only a free name.
    bool makes_room = false;

    bool operator==(const Rename&) const = default;
};

struct RefusedRename {
    std::uint32_t index = 0;
    // The name of the device in use: the same one, or one that would have to make room.
    std::string in_use;

    bool operator==(const RefusedRename&) const = default;
};

struct RenamePlan {
    // No step takes a name that is in use. Planning anew after any of them leads to the same declared names.
    std::vector<Rename> steps;
    // A device that would have to be renamed is udev's.
    bool waits_for_udev = false;
    std::vector<RefusedRename> refused;
};

// With the prefix of the old one, by which some programs know the driver.
std::string free_name(const std::string& old_name, const std::function<bool(const std::string&)>& is_taken);

// No two devices may want the same name.
RenamePlan plan_renames(std::vector<NamedDevice> devices);

} // namespace rdma_stack
