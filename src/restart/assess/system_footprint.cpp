#include "restart/assess/system_footprint.h"

namespace rdma_stack {
namespace {

// The directories of an overlay, or the image file of an EROFS that needs no loop device.
Strings layers_of(const Mount& mount) {
    if (mount.type == "erofs" && !mount.source.starts_with("/dev/"))
        return {mount.source};
    Strings layers;
    for (const char* name : {"upperdir", "lowerdir+", "datadir+"})
        std::ranges::move(mount.values(name), std::back_inserter(layers));
    const std::string lower = mount.option("lowerdir");
    for (const std::string_view layer : words(lower, ":"))
        layers.emplace_back(layer);
    return layers;
}

// A btrfs names only one of its disks as the source. Links to all of them in sysfs.
Strings btrfs_disks(const Root& root, const std::string& source) {
    Strings disks;
    for (const std::string& id : root.list("/sys/fs/btrfs")) {
        const std::string directory = cat("/sys/fs/btrfs/", id, "/devices/");
        if (const Strings names = root.list(directory); contains(names, source))
            for (const std::string& name : names)
                disks.push_back(directory + name);
    }
    return disks;
}

// Where an initramfs leaves its mounts, and not where a desktop makes its own.
bool is_kept_from_initramfs(std::string_view point) {
    return point.starts_with("/run/") && !point.starts_with("/run/user/") && !point.starts_with("/run/media/");
}

} // namespace

SystemFootprint::SystemFootprint(const Root& root, const std::vector<Mount>& mounts) : root_(root), mounts_(mounts) {
    // The restart itself reads all of these while the links are gone.
    for (const char* path : {"/", "/usr", "/etc", "/lib/modules", "/lib/firmware", "/proc/self/exe"})
        add_mount(mount_of(mounts_, root.resolve(path).value_or(path)));
}

bool SystemFootprint::has_disk_below(const std::string& name) const {
    return std::ranges::any_of(disks_, [&](const std::string& disk) { return contains(words(disk, "/"), name); });
}

// A multipath NVMe disk lies below its subsystem, beside links to the controllers.
bool SystemFootprint::has_nvme_controller(const std::string& controller) const {
    for (const std::string& subsystem : root_.list("/sys/class/nvme-subsystem"))
        if (has_disk_below(subsystem) && contains(root_.list("/sys/class/nvme-subsystem/" + subsystem), controller))
            return true;
    return has_disk_below(controller);
}

void SystemFootprint::add_mount(const Mount* mount) {
    if (mount == nullptr || has(*mount))
        return;
    used_mounts_.push_back(mount);
    if (!mount->device.empty())
        add_disk("/sys/dev/block/" + mount->device, *mount);
    if (mount->source.starts_with("/dev/")) {
        const std::string source(base_name(root_.resolve(mount->source).value_or("")));
        add_disk("/sys/class/block/" + source, *mount);
        for (const std::string& disk : btrfs_disks(root_, source))
            add_disk(disk, *mount);
    }
    for (const std::string& layer : layers_of(*mount))
        add_layer(layer, *mount);
}

void SystemFootprint::add_layer(const std::string& path, const Mount& user) {
    // An overlay may cover its own layer.
    const Mount* mount = mount_of(mounts_, path, &user);
    if (mount != nullptr && (mount->point != "/" || root_.exists(path)))
        return add_mount(mount);
    // The path dates from before the switch to the new root. Any mount from that time may be the layer.
    const Mount* new_root = mount_of(mounts_, "/");
    for (const Mount& other : mounts_)
        if ((new_root != nullptr && &other < new_root) || is_kept_from_initramfs(other.point))
            add_mount(&other);
}

void SystemFootprint::add_disk(const std::string& link, const Mount& user) {
    const std::string disk = root_.resolve(link).value_or("");
    if (!root_.exists(disk) || contains(disks_, disk))
        return;
    disks_.push_back(disk);
    if (root_.exists(disk + "/partition"))
        add_disk(disk + "/..", user);
    for (const std::string& member : root_.list(disk + "/slaves"))
        add_disk(cat(disk, "/slaves/", member), user);
    if (const auto file = root_.value(disk + "/loop/backing_file"))
        add_layer(*file, user);
}

} // namespace rdma_stack
