#include "restart/assess/remote_storage.h"

#include "restart/assess/connections.h"
#include "restart/assess/system_footprint.h"

namespace rdma_stack {
namespace {

// Every word that is an IP address, as in "10.0.0.1@o2ib,10.0.0.2@o2ib:/scratch".
std::vector<Address> addresses_in(std::string_view text, std::string_view separators) {
    std::vector<Address> addresses;
    for (const std::string_view word : words(text, separators))
        if (const auto address = parse_scoped_address(word))
            addresses.push_back(*address);
    return addresses;
}

std::optional<RemoteStorage> remote_mount(const Mount& mount) {
    const auto storage = [&](const char* kind, const char* module, std::vector<Address> peers) {
        return RemoteStorage{cat(kind, " mount ", mount.point), cat("unmount ", mount.point), module, "",
                             std::move(peers)};
    };
    const std::vector<Address> server = addresses_in(mount.option("addr"), "");
    if (mount.type == "nfs" || mount.type == "nfs4")
        return storage("NFS", mount.option("proto").starts_with("rdma") ? "rpcrdma" : "", server);
    if (mount.type == "cifs" || mount.type == "smb3")
        return storage("SMB", mount.has_flag("rdma") ? "cifs" : "", server);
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
                           addresses_in(address.substr(0, address.find(',')), "="), system.has_nvme_controller(name)});
    }
}

std::vector<Address> iscsi_portals(const Root& root, const std::string& host) {
    Strings portals;
    for (const std::string& connection : root.list("/sys/class/iscsi_connection")) {
        const std::string path = root.resolve("/sys/class/iscsi_connection/" + connection).value_or("");
        if (!contains(words(path, "/"), host))
            continue;
        // The first may be a name, and the target may have sent the connection elsewhere.
        for (const char* file : {"/persistent_address", "/address"})
            portals.push_back(root.value(path + file).value_or(""));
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
            all.push_back({.name = cat(iser ? "iSER" : "iSCSI", " session on SCSI ", host),
                           .advice = "log out with iscsiadm",
                           .module = iser ? "ib_iser" : "",
                           .peers = iscsi_portals(root, host),
                           .carries_system = system.has_disk_below(host),
                           .gives_up = true});
    }
}

// Storage whose servers the kernel does not show. Most of it matters only where the system runs from it.
void add_opaque(const std::vector<Mount>& mounts, const SystemFootprint& system, std::vector<RemoteStorage>& all) {
    for (const Mount& mount : mounts) {
        const bool does_rdma = mount.type == "beegfs" || mount.type == "gpfs";
        if (system.has(mount) && (does_rdma || mount.type.starts_with("fuse.")))
            all.push_back({.name = cat(mount.type, " mount ", mount.point),
                           .module = does_rdma ? mount.type : "",
                           .carries_system = true,
                           .hides_peers = !does_rdma});
        // The cluster expels a node that it cannot reach for half a minute, also over plain IP.
        else if (mount.type == "gpfs")
            all.push_back({.name = "GPFS mount " + mount.point,
                           .advice = "stop GPFS on this node with mmshutdown",
                           .gives_up = true,
                           .uses_any_link = true});
    }
    for (const std::string& disk : system.disks()) {
        const bool does_rdma = glob_matches("*/block/rnbd[0-9]*", disk);
        if (does_rdma || glob_matches("*/block/[nr]bd[0-9]*", disk))
            all.push_back({.name = cat("the network disk ", base_name(disk)),
                           .module = does_rdma ? "rtrs_client" : "",
                           .carries_system = true,
                           .hides_peers = !does_rdma});
    }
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
            storage->gives_up = mount.has_flag("soft") || mount.has_flag("softerr");
            all.push_back(std::move(*storage));
        }
    }
    add_nvme(root, system, all);
    add_scsi(root, system, all);
    add_opaque(mounts, system, all);
    return all;
}

} // namespace rdma_stack
