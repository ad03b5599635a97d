#include "restart/assess/device_users.h"

#include "base/error.h"
#include "host/modules/modules.h"
#include "host/rdma/devices.h"
#include "host/rdma/ports.h"
#include "host/rdma/rdma_netlink.h"

#include <map>

namespace rdma_stack {
namespace {

// By device number, by name, and for a socket by "socket:[INODE]".
using KnownFiles = std::map<std::string, Hold>;
using HoldsByPid = std::map<int, std::vector<Hold>>;

void add_device_files(const Root& root, KnownFiles& files) {
    const auto add = [&](const std::string& directory, const std::string& name, const char* module) {
        const std::string path = cat(directory, '/', name);
        // Omni-Path's own files have the name that their adapter had before any rename.
        const Hold hold{name,
                        root.value(path + "/ibdev").value_or(root.exists(device_path(name, "node_type")) ? name : ""),
                        module};
        files[name] = files[root.value(path + "/dev").value_or(name)] = hold;
    };
    for (const std::string& name : root.list("/sys/class/infiniband_verbs"))
        add("/sys/class/infiniband_verbs", name, "ib_uverbs");
    for (const std::string& name : root.list("/sys/class/infiniband_mad"))
        add("/sys/class/infiniband_mad", name, "ib_umad");
    for (const std::string& name : root.list("/sys/class/hfi1_user"))
        add("/sys/class/hfi1_user", name, "hfi1");
    add("/sys/class/misc", "rdma_cm", "rdma_ucm");
}

void add_netlink_sockets(const Root& root, KnownFiles& files) {
    const std::string table = root.read("/proc/net/netlink").value_or("");
    for (const std::string_view line : words(table, "\n"))
        if (const auto field = words(line); field.size() > 2 && parse_number<int>(field[1]) == NETLINK_RDMA)
            files[cat("socket:[", field.back(), ']')] = {"an RDMA netlink socket", "", "ib_core"};
}

void add_hold(std::vector<Hold>& holds, const Hold& hold) {
    if (!contains(holds, hold))
        holds.push_back(hold);
}

void add_resource_owners(HoldsByPid& holds, std::vector<KernelUser>& modules) {
    RdmaNetlink kernel;
    for (const std::string& device : kernel.devices()) {
        for (const ResourceOwner& owner : kernel.owners(device)) {
            if (owner.pid != 0)
                add_hold(holds[owner.pid], {"resources", device, ""});
            else if (!owner.module.empty())
                modules.push_back({owner.module, device, owner.connection && !owner.listening});
        }
    }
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

} // namespace

DeviceUsers read_device_users(NetNamespaces& namespaces, const std::vector<Adapter>& adapters, bool all_sockets) {
    const Root& root = namespaces.root();
    DeviceUsers users;
    KnownFiles known;
    HoldsByPid holds;
    for (const NamespaceId netns : namespaces.ids()) {
        const bool has_devices = netns == 0 || std::ranges::count(adapters, netns, &Adapter::netns) > 0;
        if (!has_devices && !all_sockets)
            continue;
        namespaces.visit_if_there(netns, [&] {
            if (netns == 0 || all_sockets)
                add_netlink_sockets(root, known);
            if (!has_devices)
                return;
            add_device_files(root, known);
            if (root.live() && is_module_loaded(root, "ib_core"))
                add_resource_owners(holds, users.modules);
        });
    }
    add_srp_targets(root, users.modules);
    for (const int pid : list_processes(root)) {
        for (const OpenFile& file : read_open_files(root, pid)) {
            // A copy of a host shows no device numbers.
            const bool by_name = file.device_number.empty() && file.target.starts_with("/dev/");
            const auto found = known.find(by_name                      ? cat(base_name(file.target))
                                          : file.device_number.empty() ? file.target
                                                                       : file.device_number);
            if (found != known.end())
                add_hold(holds[pid], found->second);
        }
    }
    for (auto& [pid, held] : holds) {
        const Process process = read_process(root, pid);
        users.processes.push_back({process, user_name(root, process.uid), std::move(held)});
    }
    return users;
}

} // namespace rdma_stack
