#include "restart/access/setting_files.h"

#include "base/clock.h"

#include <unistd.h>

namespace rdma_stack {
namespace {

// Paths below the directory, from the source of Linux and of NVIDIA's drivers.
constexpr const char* left_out[] = {
    // A read of these goes to the bus, or makes a meter.
    "config rom vpd resource* sriov/*/meters",
    // The kernel's own, which it sets as it goes.
    "uevent power enable link msi_irqs",
    // Compared in another way.
    "carrier flags ifalias mode mtu netdev_group proto_down tx_queue_len umcast queues brport bonding_slave node_desc",
    "qos/buffer_size",
    // Counters and caches, some of which a write resets.
    "statistics *stats *counters *_dropped */drops */num_pages real_miss commands_cache mr_cache/[0-9]*",
    // Tables that the fabric fills, and the GUIDs that mlx4 draws.
    "*/gids */gid_attrs */pkeys */mcgs */admin_guids",
};

// Elsewhere in debugfs, a read may dump the card's tables or send it a command.
struct DebugfsDirectory {
    const char* driver;
    const char* name;
    // What tells a setting from a counter. bnxt_re's have mode 0400, and root writes them all the same.
    mode_t mode = S_IRUSR | S_IWUSR;
};
constexpr DebugfsDirectory debugfs_directories[] = {
    {"mlx5", "cc_params"}, {"mlx5", "delay_drop"}, {"bnxt_re", "cc_config", S_IRUSR}};

// Firmware that is stuck would take a minute over each of many files.
constexpr Milliseconds slowest_read = 5000;

bool is_left_out(const std::string& path) {
    for (const char* patterns : left_out)
        for (const std::string_view pattern : words(patterns))
            if (glob_matches(cat(pattern), path))
                return true;
    return false;
}

bool is_file_with(const std::optional<FileStatus>& file, mode_t mode) {
    return file && S_ISREG(file->st_mode) && (file->st_mode & mode) == mode;
}

void add_file(const Root& root, const std::string& path, const std::string& key, Parameters& settings) {
    const Milliseconds start = monotonic_now();
    std::string value = root.read_once(path).value_or("unreadable");
    if (monotonic_now() - start >= slowest_read)
        settings[unread_settings_key] = cat(key, " took over ", slowest_read / 1000, " s");
    // This line is among the RoCE settings, which are put back. Rules for single addresses may follow it.
    if (value.starts_with("Global tclass="))
        value.erase(0, value.find('\n'));
    settings[key] = trim(value);
}

} // namespace

void add_sysfs_settings(const Root& root, const std::string& directory, Parameters& settings) {
    Parameters found;
    for (Strings paths = root.list(directory); !paths.empty() && !found.contains(unread_settings_key);) {
        const std::string path = paths.back(), whole_path = cat(directory, '/', path);
        paths.pop_back();
        const auto status = is_left_out(path) ? std::nullopt : root.status(whole_path);
        // sysfs gives every text file the size of a page, and a binary one its own.
        if (is_file_with(status, S_IRUSR | S_IWUSR) && status->st_size == getpagesize())
            add_file(root, whole_path, "file " + path, found);
        // A link, or a directory with a uevent file, leads to another device.
        if (status && S_ISDIR(status->st_mode) && !root.link_target(whole_path) && !root.exists(whole_path + "/uevent"))
            for (const DirectoryEntry& entry : root.entries(whole_path))
                paths.push_back(cat(path, '/', entry.name));
    }
    settings.merge(found);
}

void add_debugfs_settings(const Root& root, std::string_view function, Parameters& settings) {
    for (const auto& [driver, name, mode] : debugfs_directories) {
        const std::string directory = cat("/sys/kernel/debug/", driver, '/', function, '/', name, '/');
        for (const std::string& file : root.list(directory))
            if (is_file_with(root.status(directory + file), mode) && !settings.contains(unread_settings_key))
                add_file(root, directory + file, cat("debugfs file ", name, '/', file), settings);
    }
}

} // namespace rdma_stack
