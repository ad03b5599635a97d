#include "host/rdma/device_users.h"

#include "host/modules/modules.h"
#include "host/rdma/devices.h"
#include "host/rdma/ports.h"
#include "host/rdma/rdma_netlink.h"

#include <tuple>

namespace rdma_stack {
namespace {

constexpr std::string_view known_services[] = {"opensm", "opensmd", "ibacm", "srp_daemon", "srp_daemon_port", "iwpmd"};
constexpr std::string_view idle_owners[] = {"ib_core", "ib_cm",    "rdma_cm", "ib_ipoib", "ib_srp",
                                            "ib_srpt", "rds_rdma", "mlx4_ib", "mlx5_ib"};

void add_hold(std::vector<Hold>& holds, const Hold& hold) {
    if (!contains(holds, hold))
        holds.push_back(hold);
}

// An SRP target's logins on InfiniBand are in no table of the RDMA core. Its directory is named after a port's GUID or
// GID, with or without colons.
void add_srp_targets(const Root& root, std::vector<KernelUser>& modules) {
    const std::string targets = "/sys/kernel/config/target/srpt/";
    for (const std::string& name : root.list(targets)) {
        const Strings groups = root.list(targets + name);
        if (std::ranges::none_of(groups, [&](const std::string& group) {
                return root.value(cat(targets, name, '/', group, "/enable")) == "1";
            }))
            continue;
        const std::string digits = lower(join(words(name, ":"), ""));
        for (const std::string& device : list_devices(root))
            for (const int port : list_ports(root, device))
                if (const auto guid = read_port_guid(root, {device, port}); guid && digits.ends_with(hex(*guid, 16)))
                    modules.push_back({"ib_srpt", device, true});
    }
}

// Nor are an SRP initiator's.
void add_srp_initiators(const Root& root, std::vector<KernelUser>& modules) {
    for (const std::string& host : root.list("/sys/class/scsi_host"))
        if (const auto device = root.value(cat("/sys/class/scsi_host/", host, "/local_ib_device")))
            modules.push_back({"ib_srp", *device, true});
}

} // namespace

void DeviceUserReader::add_device_files() {
    const auto add = [&](const std::string& directory, const std::string& name, const char* module) {
        const std::string path = cat(directory, '/', name);
        // Omni-Path's own files have the name that their adapter had before any rename.
        const std::string own_name = root_.exists(device_path(name, "node_type")) ? name : "";
        const Hold hold{name, root_.value(path + "/ibdev").value_or(own_name), module,
                        root_.exists(path + "/device") ? root_.resolve(path + "/device").value_or("") : ""};
        files_[name] = files_[root_.value(path + "/dev").value_or(name)] = hold;
    };
    for (const std::string& name : root_.list("/sys/class/infiniband_verbs"))
        add("/sys/class/infiniband_verbs", name, "ib_uverbs");
    for (const std::string& name : root_.list("/sys/class/infiniband_mad"))
        add("/sys/class/infiniband_mad", name, "ib_umad");
    for (const std::string& name : root_.list("/sys/class/hfi1_user"))
        add("/sys/class/hfi1_user", name, "hfi1");
    add("/sys/class/misc", "rdma_cm", "rdma_ucm");
}

void DeviceUserReader::add_resource_owners(std::int64_t netns) {
    RdmaNetlink kernel;
    for (const std::string& device : kernel.devices()) {
        for (const ResourceOwner& owner : kernel.owners(device)) {
            if (owner.pid != 0)
                add_hold(holds_by_pid_[owner.pid], {.what = "resources", .device = device, .netns = netns});
            else if (!owner.module.empty())
                modules_.push_back({owner.module, device, owner.connection && !owner.listening, netns});
        }
    }
}

void DeviceUserReader::add_devices(std::int64_t netns) {
    add_device_files();
    if (root_.live() && is_module_loaded(root_, "ib_core"))
        add_resource_owners(netns);
}

void DeviceUserReader::add_netlink_sockets() {
    const std::string table = root_.read("/proc/net/netlink").value_or("");
    for (const std::string_view line : words(table, "\n"))
        if (const auto field = words(line); field.size() > 2 && parse_number<int>(field[1]) == NETLINK_RDMA)
            files_[cat("socket:[", field.back(), ']')] = {"an RDMA netlink socket", "", "ib_core"};
}

DeviceUsers DeviceUserReader::finish() {
    DeviceUsers users{.modules = std::move(modules_)};
    add_srp_targets(root_, users.modules);
    add_srp_initiators(root_, users.modules);
    for (const int pid : list_processes(root_)) {
        for (const OpenFile& file : read_open_files(root_, pid)) {
            // A copy of a host shows no device numbers.
            const bool by_name = file.device_number.empty() && file.target.starts_with("/dev/");
            const auto found = files_.find(by_name                      ? cat(base_name(file.target))
                                           : file.device_number.empty() ? file.target
                                                                        : file.device_number);
            if (found != files_.end())
                add_hold(holds_by_pid_[pid], found->second);
        }
    }
    for (auto& [pid, holds] : holds_by_pid_) {
        std::ranges::sort(holds, {},
                          [](const Hold& hold) { return std::tuple(hold.device.empty(), hold.device, hold.what); });
        const Process process = read_process(root_, pid);
        users.processes.push_back({process, user_name(root_, process.uid), std::move(holds)});
    }
    return users;
}

bool is_stack_service(const std::string& unit, const Strings& configured) {
    if (!unit.ends_with(".service") && !unit.ends_with(".socket"))
        return false;
    const std::string instance = unit.substr(0, unit.rfind('.'));
    const std::string stem = instance.substr(0, instance.find('@'));
    return contains(known_services, stem) || std::ranges::any_of(configured, [&](const std::string& name) {
               return name == unit || name == instance || name == stem || name == stem + "@.service";
           });
}

bool is_idle(const KernelUser& user) {
    return !user.connected && contains(idle_owners, user.module);
}

Strings hold_texts(const ProcessUser& user, const std::function<bool(const Hold&)>& matters) {
    Strings texts, opened;
    for (const Hold& hold : user.holds)
        if (!hold.module.empty())
            opened.push_back(hold.device);
    for (const Hold& hold : user.holds) {
        const bool repeats_open_file = hold.module.empty() && contains(opened, hold.device);
        if (matters(hold) && !repeats_open_file)
            texts.push_back(hold.device.empty() ? hold.what : cat(hold.what, " on ", printable(hold.device)));
    }
    return texts;
}

std::string holder_text(const ProcessUser& user, const std::string& unit, const Strings& holds) {
    return cat("pid ", user.process.pid, " (", printable(user.process.command), ", user ", user.user,
               unit.empty() ? "" : ", unit " + printable(unit), ") holds ", join(holds, ", "));
}

std::string release_advice(const std::string& module) {
    constexpr std::pair<std::string_view, const char*> known[] = {
        {"ko2iblnd", "unmount Lustre and run lustre_rmmod"},
        {"nvmet_rdma", "unlink the subsystems from the RDMA ports in /sys/kernel/config/nvmet/ports"},
        {"rpcrdma", "stop the NFS server, and unmount NFS over RDMA, in containers too"},
        {"ib_isert", "disable the iSER portals with targetcli"},
        {"ib_srpt", "disable the SRP targets with targetcli, and enable them again afterwards"},
    };
    for (const auto& [name, advice] : known)
        if (module == name)
            return advice;
    return cat("stop what uses ", module, ", then unload it with modprobe -r ", module);
}

} // namespace rdma_stack
