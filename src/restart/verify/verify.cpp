#include "restart/verify/verify.h"

#include "host/rdma/roce_defaults.h"
#include "restart/assess/remote_storage.h"
#include "restart/reload/units.h"

namespace rdma_stack {
namespace {

void add_missing_adapters(Recovery& host, Strings& missing) {
    host.find_adapters([&](const Adapter& saved, const Adapter* now) {
        const std::string name = saved.name + host.namespaces.suffix(saved.netns);
        if (now == nullptr)
            missing.push_back("device " + name);
        else if (now->name != saved.name || now->netns != saved.netns)
            missing.push_back(cat("device ", name, ": it is now ", now->name, host.namespaces.suffix(now->netns)));
        else if (saved.description && now->description != saved.description)
            missing.push_back(cat("description ", quote(*saved.description), " of ", name));
        if (now == nullptr || saved.roce_defaults.empty())
            return;
        Parameters defaults = read_roce_defaults(now->name);
        for (const auto& [key, value] : saved.roce_defaults)
            if (defaults[key] != value)
                missing.push_back(cat("device ", name, ": port ", key, " not ", value));
    });
}

void add_missing_network(Recovery& host, Strings& missing) {
    host.find_links();
    for (const Link& saved : host.job.links) {
        const std::string name = "link " + saved.name + host.namespaces.suffix(saved.id.netns);
        if (host.now(saved) == nullptr) {
            missing.push_back(name);
            continue;
        }
        Link& link = host.links[host.now(saved) - host.links.data()];
        host.namespaces.visit_if_there(link.id.netns, [&] {
            for (const auto& [key, value] : saved.sysctls)
                link.sysctls[key] = host.root.value(sysctl_path(link.name, key)).value_or("");
        });
        if (const Strings differences = link_differences(host.job.links, host.matches, saved); !differences.empty())
            missing.push_back(cat(name, ": ", join(differences, "; ")));
    }
    for (const MissingEntry& entry : host.find_missing_entries())
        missing.push_back(entry.text + host.namespaces.suffix(entry.saved->netns));
}

} // namespace

Strings missing_state(Recovery& host) {
    const Job& job = host.job;
    Strings missing;
    const std::vector<LoadedModule> loaded = read_loaded_modules(host.root);
    for (const SavedModule& saved : job.modules)
        if (const LoadedModule* module = find_module(loaded, saved.name); module == nullptr || !module->live)
            missing.push_back("module " + saved.name);
    for (const BusDevice& saved : job.unbound)
        if (saved.virtual_functions > read_bus_device(host.root, saved.path).virtual_functions)
            missing.push_back(cat(saved.virtual_functions, " virtual functions of ", saved.name()));
    add_missing_adapters(host, missing);
    add_missing_network(host, missing);
    for (const Strings& units : {job.units, job.bound_units})
        for (const std::string& unit : units)
            if (!Units().is_active(unit))
                missing.push_back("unit " + unit);
    return missing;
}

Strings inactive_ports(Recovery& host) {
    Strings ports;
    host.find_adapters([&](const Adapter& saved, const Adapter* now) {
        for (const int port : saved.active_ports)
            if (now != nullptr && !contains(now->active_ports, port))
                ports.push_back(cat("port ", saved.name, ':', port, " is not active"));
    });
    return ports;
}

Strings lost_storage(const Recovery& host) {
    Strings lost = host.job.storage;
    if (!lost.empty())
        for (const RemoteStorage& storage : read_remote_storage(host.root))
            std::erase(lost, storage.name);
    return lost;
}

Strings changed_parameters(const Recovery& host) {
    Strings changes;
    for (const SavedModule& saved : host.job.modules)
        for (const auto& [name, value] : read_parameters(host.root, saved.name))
            if (const auto old = saved.parameters.find(name); old != saved.parameters.end() && old->second != value)
                changes.push_back(cat(saved.name, ' ', name, ": ", old->second, " -> ", value));
    return changes;
}

} // namespace rdma_stack
