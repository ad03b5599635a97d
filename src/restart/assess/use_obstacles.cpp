#include "restart/assess/affected.h"
#include "restart/assess/obstacles.h"

namespace rdma_stack {
namespace {

using Obstacles = std::vector<Obstacle>;

bool affects_all(const Job& job, const Stack& stack) {
    return job.adapters.size() >= stack.adapters.size();
}

// A device file shows in every namespace, so only its function tells which device of that name is meant.
bool is_on_affected_device(const Job& job, const Hold& hold) {
    if (hold.function.empty())
        return job.has_adapter(hold.device, hold.netns);
    return std::ranges::any_of(job.adapters, [&](const Adapter& adapter) {
        return adapter.name == hold.device && (adapter.is_software() || adapter.bus_device == hold.function);
    });
}

Strings holds_in_the_way(const Job& job, const Stack& stack, const ProcessUser& user) {
    return hold_texts(user, [&](const Hold& hold) {
        const bool on_any_device =
            hold.device.empty() &&
            (hold.what == "rdma_cm" ? affects_all(job, stack)
                                    : std::ranges::any_of(job.adapters, [&](const Adapter& adapter) {
                                          return driver_of(stack, adapter).module == hold.module;
                                      }));
        return is_on_affected_device(job, hold) || job.reloads(hold.module) || on_any_device;
    });
}

// systemd itself holds the netlink socket that starts ibacm.
std::string unit_of(const ProcessUser& user) {
    const bool only_netlink = user.holds.size() == 1 && user.holds[0].module == "ib_core";
    return user.process.pid == 1 && only_netlink ? "ibacm.socket" : user.process.unit;
}

void add_processes(const Job& job, const Stack& stack, const Uses& uses, const Strings& configured, Obstacles& all) {
    for (const ProcessUser& user : uses.users.processes) {
        const Strings holds = holds_in_the_way(job, stack, user);
        const std::string unit = unit_of(user);
        if (holds.empty() || contains(job.units, unit))
            continue;
        const std::string message = holder_text(user, unit, holds);
        if (is_stack_service(unit, configured))
            all.push_back({"service", message, cat("add --stop-services to stop ", unit, " and start it afterwards")});
        else
            all.push_back({"process", message,
                           cat("wait for it to finish, or end it",
                               unit.ends_with(".service") ? "; if the unit runs no jobs, list it in [restart] services "
                                                            "and add --stop-services"
                                                          : "")});
    }
}

// Such as "bond0 over ib0". Empty if none of the links is affected.
std::string affected_path(const Job& job, const Strings& names) {
    for (const Link& link : job.links) {
        if (link.id.netns != 0 || !contains(names, link.name))
            continue;
        Strings path{link.name};
        for (const Link* current = &link; current != nullptr && path.size() <= job.links.size();) {
            const auto next = std::find_if(current->beneath.begin(), current->beneath.end(),
                                           [&](LinkId id) { return find_link(job.links, id) != nullptr; });
            current = next == current->beneath.end() ? nullptr : find_link(job.links, *next);
            if (current != nullptr)
                path.push_back(current->name);
        }
        return join(path, " over ");
    }
    return "";
}

bool is_open_vswitch(const Link& link) {
    return link.id.netns == 0 && link.kind == "openvswitch";
}

bool stands_on_open_vswitch(const Stack& stack, const Link& top) {
    std::vector<const Link*> found{&top};
    for (std::size_t i = 0; i < found.size(); ++i)
        for (const LinkId id : found[i]->beneath)
            if (const Link* lower = find_link(stack.links, id); lower != nullptr && !contains(found, lower))
                found.push_back(lower);
    return std::ranges::any_of(found, [](const Link* link) { return is_open_vswitch(*link); });
}

// The kernel has one datapath with the ports of all bridges, and flows may lead from any of them to any other. So
// every bridge counts as running over every port. Empty if none of those is affected.
std::string path_through_open_vswitch(const Job& job, const Stack& stack, const Strings& names) {
    const auto datapath = std::ranges::find_if(job.links, is_open_vswitch);
    if (datapath == job.links.end())
        return "";
    for (const Link& link : stack.links)
        if (link.id.netns == 0 && contains(names, link.name) && stands_on_open_vswitch(stack, link))
            return cat(link.name, ", which Open vSwitch may send through ", affected_path(job, {datapath->name}));
    return "";
}

std::string possible_path(const Job& job, const Stack& stack, const Strings& names) {
    const std::string certain = affected_path(job, names);
    return certain.empty() ? path_through_open_vswitch(job, stack, names) : certain;
}

bool uses_affected_device(const Job& job, const Stack& stack, const Uses& uses, const StorageUse& use) {
    const std::string& module = use.storage.module;
    if (module.empty())
        return false;
    // The routes tell where a new connection would go. The kernel knows where the module's present ones are.
    bool seen_elsewhere = false;
    for (const KernelUser& user : uses.users.modules) {
        if (user.module == module && user.connected && use.storage.device.empty()) {
            if (job.has_adapter(user.device, user.netns) && (use.devices.empty() || use.storage.carries_system))
                return true;
            seen_elsewhere = true;
        }
    }
    return job.reloads(module) || affects_all(job, stack) || (use.devices.empty() && !seen_elsewhere) ||
           std::ranges::any_of(use.devices,
                               [&](const std::string& name) { return job.has_adapter(name, std::nullopt); });
}

// Most storage over TCP waits for its link to return, but the restart itself needs the root file system.
bool needs_affected_link(const Job& job, const Stack& stack, const StorageUse& use) {
    const RemoteStorage& storage = use.storage;
    if (storage.carries_system && storage.module.empty() && (storage.hides_peers || storage.peers.empty()))
        return !job.links.empty();
    return (storage.carries_system || storage.gives_up) && !possible_path(job, stack, use.links).empty();
}

// Returns the modules that it has accounted for.
Strings add_storage(const Job& job, const Stack& stack, const Uses& uses, Obstacles& all) {
    Strings modules;
    for (const StorageUse* use : affected_storage(job, stack, uses)) {
        const RemoteStorage& storage = use->storage;
        const std::string path = storage.module.empty() ? affected_path(job, use->links)
                                 : use->devices.empty() ? "RDMA"
                                                        : "RDMA on " + use->devices.front();
        if (storage.carries_system && path.empty())
            all.push_back({"storage",
                           cat("the system runs from ", storage.name, ", and the kernel does not say over which link"),
                           "add --force only if you know that it uses none of the affected links"});
        else if (storage.carries_system)
            all.push_back(
                {"root-file-system",
                 cat("the root file system, or a part of the system such as /usr, is on ", storage.name,
                     storage.hides_peers ? ", which may be one of the TCP connections over " : ", which runs over ",
                     path),
                 cat("reboot instead, or select only adapters that it does not use",
                     storage.hides_peers ? ", or close those connections" : "",
                     storage.module.empty() ? "" : "; every connection of " + storage.module + " counts as its own")});
        else
            all.push_back(
                {"storage",
                 cat(storage.name, " runs over ", path.empty() ? possible_path(job, stack, use->links) : path),
                 storage.advice});
        modules.push_back(storage.module);
    }
    return modules;
}

void add_kernel_users(const Job& job, const Stack& stack, const Uses& uses, Strings& accounted, Obstacles& all) {
    const auto add = [&](const std::string& module, const std::string& message) {
        if (!contains(accounted, module))
            all.push_back({"kernel-user", message, release_advice(module)});
        accounted.push_back(module);
    };
    const Strings drivers = driver_modules(stack).of_devices;
    for (const KernelUser& user : uses.users.modules)
        if (job.has_adapter(user.device, user.netns) && !is_idle(user) &&
            (user.connected || !contains(drivers, user.module)))
            add(user.module, cat("the kernel module ", user.module, " is using ", user.device));
    // LNet keeps its devices with nothing mounted, and an unload then hangs.
    if (find_module(stack.modules, "ko2iblnd") != nullptr && affects_all(job, stack))
        add("ko2iblnd", "Lustre's network driver ko2iblnd is loaded");
}

void add_modules(const Job& job, const Stack& stack, const Uses& uses, Strings accounted, Obstacles& all) {
    for (const ProcessUser& user : uses.users.processes) {
        for (const Hold& hold : user.holds) {
            accounted.push_back(hold.module);
            for (const Adapter& adapter : stack.adapters)
                if (adapter.name == hold.device)
                    accounted.push_back(driver_of(stack, adapter).module);
        }
    }
    for (const SavedModule& saved : job.modules) {
        const LoadedModule* module = find_module(stack.modules, saved.name);
        if (module == nullptr || contains(accounted, saved.name))
            continue;
        Strings held;
        for (const LoadedModule& other : stack.modules)
            if (job.reloads(other.name) && contains(other.holders, saved.name))
                held.push_back(other.name);
        if (!belongs_to_stack(stack, saved.name))
            all.push_back({"outside-module", cat("the module ", saved.name, " holds ", join(held, ", ")),
                           release_advice(saved.name)});
        else if (const auto others = module->references - std::ssize(module->holders); others > 0)
            all.push_back({"busy-module",
                           cat("the module ", saved.name, " is in use (", others, " references that are no module's)"),
                           release_advice(saved.name)});
    }
}

void add_functions(const Job& job, Obstacles& all) {
    for (const Adapter& adapter : job.adapters)
        if (adapter.is_sub_device)
            all.push_back({"virtual-functions", cat("the sub-device ", adapter.name, " would vanish"),
                           cat("remove it (rdma dev delete ", adapter.name, "), and add it again afterwards")});
    for (const BusDevice& device : job.unbound)
        if (const auto count = std::max<std::size_t>(device.functions.size(), std::max(device.virtual_functions, 0));
            count > 0)
            all.push_back({"virtual-functions", cat(count, " virtual functions of ", device.name(), " would vanish"),
                           cat("take them from their guests and remove them (echo 0 > ", device.path, "/sriov_numvfs)",
                               job.scope == Scope::hardware ? ", or use a narrower scope" : "")});
}

void add_links(const Job& job, const Stack& stack, const Uses& uses, Obstacles& all) {
    for (const SshUse& ssh : uses.ssh)
        if (const std::string path = possible_path(job, stack, ssh.links); !path.empty())
            all.push_back({"ssh", cat("your SSH connection from ", ssh.peer, " runs over ", path),
                           "log in over another link or the console"});
    for (const std::string& link : uses.default_route_links)
        if (const std::string path = possible_path(job, stack, {link}); !path.empty())
            all.push_back({"default-route", "the default route runs over " + path,
                           "move it to another link, or add --force if the host can be cut off for a moment"});
}

} // namespace

Strings stoppable_units(const Job& job, const Stack& stack, const Uses& uses, const Strings& configured) {
    Strings units;
    for (const ProcessUser& user : uses.users.processes)
        if (const std::string unit = unit_of(user);
            is_stack_service(unit, configured) && !contains(units, unit) && !holds_in_the_way(job, stack, user).empty())
            units.push_back(unit);
    return units;
}

std::vector<const StorageUse*> affected_storage(const Job& job, const Stack& stack, const Uses& uses) {
    std::vector<const StorageUse*> affected;
    for (const StorageUse& use : uses.storage)
        if (uses_affected_device(job, stack, uses, use) || needs_affected_link(job, stack, use))
            affected.push_back(&use);
    return affected;
}

Obstacles use_obstacles(const Job& job, const Stack& stack, const Uses& uses, const Strings& configured) {
    Obstacles all;
    add_processes(job, stack, uses, configured, all);
    Strings accounted = add_storage(job, stack, uses, all);
    add_kernel_users(job, stack, uses, accounted, all);
    add_modules(job, stack, uses, std::move(accounted), all);
    add_functions(job, all);
    add_links(job, stack, uses, all);
    return all;
}

} // namespace rdma_stack
