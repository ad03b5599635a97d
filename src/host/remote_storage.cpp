#include "host/remote_storage.h"

#include "host/mounts.h"
#include "host/net_entries.h"

namespace rdma_stack {
namespace {

// What the system's own files stand on, followed through overlays, loop devices, partitions, LVM and RAID.
class SystemFootprint {
public:
    SystemFootprint(const Root& root, const std::vector<Mount>& mounts) : root_(root), mounts_(mounts) {
        // The restart itself reads all of these while the links are gone.
        for (const char* path : {"/", "/usr", "/etc", "/lib/modules", "/lib/firmware", "/proc/self/exe"})
            add_path(root.resolve(path).value_or(path));
    }

    bool has(const Mount& mount) const { return contains(used_mounts_, &mount); }

    // Whether one of the disks lies below a directory of that name in sysfs, such as "host3".
    bool has_disk_below(const std::string& name) const {
        return std::any_of(disks_.begin(), disks_.end(),
                           [&](const std::string& disk) { return contains(words(disk, "/"), name); });
    }

    const Strings& disks() const { return disks_; }

    // A multipath NVMe disk lies below its subsystem, beside links to the controllers.
    bool has_controller(const std::string& controller) const {
        for (const std::string& subsystem : root_.list("/sys/class/nvme-subsystem"))
            if (has_disk_below(subsystem) && contains(root_.list("/sys/class/nvme-subsystem/" + subsystem), controller))
                return true;
        return has_disk_below(controller);
    }

private:
    void add_path(const std::string& path) {
        const Mount* mount = mount_of(mounts_, path);
        if (mount == nullptr || has(*mount))
            return;
        used_mounts_.push_back(mount);
        if (!mount->device.empty())
            add_disk("/sys/dev/block/" + mount->device);
        if (mount->source.starts_with("/dev/"))
            add_disk(cat("/sys/class/block/", base_name(root_.resolve(mount->source).value_or(""))));
        const std::string layers = cat(mount->option("lowerdir"), ':', mount->option("upperdir"));
        for (const std::string_view layer : words(layers, ":"))
            add_layer(cat(layer));
    }

    // A layer was mounted before the switch to the new root, so its path may no longer lead to it.
    void add_layer(const std::string& path) {
        const Mount* mount = mount_of(mounts_, path);
        if (mount != nullptr && (mount->point != "/" || root_.exists(path)))
            return add_path(path);
        for (const Mount& other : mounts_)
            if (other.point.starts_with("/run/"))
                add_path(other.point);
    }

    void add_disk(const std::string& link) {
        const std::string disk = root_.resolve(link).value_or("");
        if (!root_.exists(disk) || contains(disks_, disk))
            return;
        disks_.push_back(disk);
        if (root_.exists(disk + "/partition"))
            add_disk(disk + "/..");
        for (const std::string& member : root_.list(disk + "/slaves"))
            add_disk(cat(disk, "/slaves/", member));
        if (const auto file = root_.value(disk + "/loop/backing_file"))
            add_layer(*file);
    }

    const Root& root_;
    const std::vector<Mount>& mounts_;
    std::vector<const Mount*> used_mounts_;
    Strings disks_;
};

// Every word that is an IP address, as in "10.0.0.1@o2ib,10.0.0.2@o2ib:/scratch".
Strings addresses_in(std::string_view text, std::string_view separators) {
    Strings addresses;
    for (const std::string_view word : words(text, separators))
        if (std::string address = ip_bytes(cat(word)); !address.empty())
            addresses.push_back(std::move(address));
    return addresses;
}

std::optional<RemoteStorage> remote_mount(const Mount& mount) {
    const auto storage = [&](const char* kind, const char* module, Strings peers) {
        return RemoteStorage{cat(kind, " mount ", mount.point), cat("unmount ", mount.point), module, "",
                             std::move(peers)};
    };
    const Strings server = addresses_in(mount.option("addr"), "");
    if (mount.type == "nfs" || mount.type == "nfs4")
        return storage("NFS", mount.option("proto").starts_with("rdma") ? "rpcrdma" : "", server);
    if (mount.type == "cifs" || mount.type == "smb3")
        return storage("SMB", contains(words(mount.options, ","), "rdma") ? "cifs" : "", server);
    if (mount.type == "lustre")
        return storage("Lustre", mount.source.find("@o2ib") != std::string::npos ? "ko2iblnd" : "",
                       addresses_in(mount.source, "@:,"));
    if (mount.type == "ceph")
        return storage("Ceph", "", addresses_in(cat(mount.source, ',', mount.option("mon_addr")), ":,/"));
    return std::nullopt;
}

void add_nvme(const Root& root, const SystemFootprint& system, std::vector<RemoteStorage>& all) {
    for (const std::string& name : root.list("/sys/class/nvme")) {
        const auto value = [&](const char* file) {
            return root.value(cat("/sys/class/nvme/", name, file)).value_or("");
        };
        // The address reads "traddr=10.0.0.1,trsvcid=4420".
        const std::string transport = value("/transport"), address = value("/address");
        if (transport == "rdma" || transport == "tcp")
            all.push_back({"NVMe-oF controller " + name, "disconnect it with nvme disconnect --device " + name,
                           transport == "rdma" ? "nvme_rdma" : "", "",
                           addresses_in(address.substr(0, address.find(',')), "="), system.has_controller(name)});
    }
}

Strings iscsi_portals(const Root& root, const std::string& host) {
    Strings portals;
    for (const std::string& connection : root.list("/sys/class/iscsi_connection")) {
        const std::string path = root.resolve("/sys/class/iscsi_connection/" + connection).value_or("");
        if (contains(words(path, "/"), host))
            portals.push_back(root.value(path + "/persistent_address").value_or(""));
    }
    return addresses_in(join(portals, " "), " ");
}

void add_scsi(const Root& root, const SystemFootprint& system, std::vector<RemoteStorage>& all) {
    for (const std::string& host : root.list("/sys/class/scsi_host")) {
        const auto value = [&](const char* file) {
            return root.value(cat("/sys/class/scsi_host/", host, file)).value_or("");
        };
        const std::string driver = value("/proc_name"), srp_device = value("/local_ib_device");
        const bool iser = driver == "iscsi_iser";
        if (driver == "ib_srp" || !srp_device.empty())
            all.push_back({"SRP target on SCSI " + host,
                           "unmount its disks and delete its port in /sys/class/srp_remote_ports",
                           "ib_srp",
                           srp_device,
                           {},
                           system.has_disk_below(host)});
        else if (iser || driver == "iscsi_tcp")
            all.push_back({cat(iser ? "iSER" : "iSCSI", " session on SCSI ", host), "log out with iscsiadm",
                           iser ? "ib_iser" : "", "", iscsi_portals(root, host), system.has_disk_below(host)});
    }
}

// Storage whose servers the kernel does not show. It matters only where the system runs from it.
void add_opaque(const std::vector<Mount>& mounts, const SystemFootprint& system, std::vector<RemoteStorage>& all) {
    for (const Mount& mount : mounts) {
        const bool does_rdma = mount.type == "beegfs" || mount.type == "gpfs";
        if (system.has(mount) && (does_rdma || mount.type.starts_with("fuse.")))
            all.push_back({.name = cat(mount.type, " mount ", mount.point),
                           .module = does_rdma ? mount.type : "",
                           .carries_system = true,
                           .hides_peers = !does_rdma});
    }
    for (const std::string& disk : system.disks())
        if (glob_matches("*/block/[nr]bd[0-9]*", disk))
            all.push_back(
                {.name = cat("the network disk ", base_name(disk)), .carries_system = true, .hides_peers = true});
}

} // namespace

std::vector<RemoteStorage> read_remote_storage(const Root& root) {
    const std::vector<Mount> mounts = read_mounts(root);
    const SystemFootprint system(root, mounts);
    std::vector<RemoteStorage> all;
    for (const Mount& mount : mounts) {
        if (auto storage = remote_mount(mount)) {
            storage->carries_system = system.has(mount);
            // A Ceph mount names its monitors, and not the servers that hold the data.
            storage->hides_peers = mount.type == "ceph";
            all.push_back(std::move(*storage));
        }
    }
    add_nvme(root, system, all);
    add_scsi(root, system, all);
    add_opaque(mounts, system, all);
    return all;
}

} // namespace rdma_stack
