#include "base/error.h"
#include "host/rdma/roce_defaults.h"
#include "restart/assess/remote_storage.h"
#include "restart/assess/stack.h"
#include "restart/reload/units.h"
#include "restart/restore/matching.h"
#include "restart/restore/restore.h"

namespace rdma_stack {
namespace {

void add_missing_adapters(const Job& job, NetNamespaces& namespaces, Strings& missing) {
    const std::vector<Adapter> adapters = read_adapters(Root(), namespaces);
    for (const Adapter& saved : job.adapters) {
        const std::string name = saved.name + namespaces.suffix(saved.netns);
        const Adapter* now = match_adapter(saved, job.adapters, adapters);
        if (now == nullptr)
            missing.push_back("device " + name);
        else if (now->name != saved.name || now->netns != saved.netns)
            missing.push_back(cat("device ", name, ": it is now ", now->name, namespaces.suffix(now->netns)));
        else if (saved.description && now->description != saved.description)
            missing.push_back(cat("description ", quote(*saved.description), " of ", name));
        if (now == nullptr || saved.roce_defaults.empty())
            continue;
        Parameters defaults = read_roce_defaults(now->name);
        for (const auto& [key, value] : saved.roce_defaults)
            if (defaults[key] != value)
                missing.push_back(cat("device ", name, ": port ", key, " not ", value));
    }
}

void add_missing_network(const Job& job, NetNamespaces& namespaces, Strings& missing) {
    std::vector<Link> links = read_links(Root(), namespaces, namespaces_of(job.links));
    const LinkMatches matches = match_links(job.links, links);
    for (const Link& saved : job.links) {
        const std::string name = "link " + saved.name + namespaces.suffix(saved.id.netns);
        if (!matches.contains(saved.id)) {
            missing.push_back(name);
            continue;
        }
        Link& link = links[matches.at(saved.id) - links.data()];
        namespaces.visit_if_there(link.id.netns, [&] {
            for (const auto& [key, value] : saved.sysctls)
                link.sysctls[key] = Root().value(sysctl_path(link.name, key)).value_or("");
        });
        if (const Strings differences = link_differences(job.links, matches, saved); !differences.empty())
            missing.push_back(cat(name, ": ", join(differences, "; ")));
    }
    for (const MissingEntry& entry : missing_entries(job, links, read_entries(namespaces, namespaces_of(job.links))))
        missing.push_back(entry.text + namespaces.suffix(entry.saved->netns));
}

} // namespace

Job without_ended_namespaces(Job job, const NetNamespaces& namespaces) {
    std::erase_if(job.adapters, [&](const Adapter& adapter) { return !namespaces.exists(adapter.netns); });
    std::erase_if(job.links, [&](const Link& link) { return !namespaces.exists(link.id.netns); });
    std::erase_if(job.entries, [&](const PlacedEntry& placed) { return !namespaces.exists(placed.netns); });
    return job;
}

Strings missing_state(const Job& job, NetNamespaces& namespaces) {
    const Root root;
    Strings missing;
    const std::vector<LoadedModule> loaded = read_loaded_modules(root);
    for (const SavedModule& saved : job.modules)
        if (const LoadedModule* module = find_module(loaded, saved.name); module == nullptr || !module->live)
            missing.push_back("module " + saved.name);
    for (const BusDevice& saved : job.unbound)
        if (saved.virtual_functions > read_bus_device(root, saved.path).virtual_functions)
            missing.push_back(cat(saved.virtual_functions, " virtual functions of ", saved.name()));
    add_missing_adapters(job, namespaces, missing);
    add_missing_network(job, namespaces, missing);
    for (const Strings& units : {job.units, job.bound_units})
        for (const std::string& unit : units)
            if (!Units().is_active(unit))
                missing.push_back("unit " + unit);
    return missing;
}

Strings inactive_ports(const Job& job, NetNamespaces& namespaces) {
    Strings ports;
    const std::vector<Adapter> adapters = read_adapters(Root(), namespaces);
    for (const Adapter& saved : job.adapters)
        if (const Adapter* now = match_adapter(saved, job.adapters, adapters))
            for (const int port : saved.active_ports)
                if (!contains(now->active_ports, port))
                    ports.push_back(cat("port ", saved.name, ':', port, " is not active"));
    return ports;
}

Strings lost_storage(const Job& job) {
    Strings lost = job.storage;
    if (!lost.empty())
        for (const RemoteStorage& storage : read_remote_storage(Root()))
            std::erase(lost, storage.name);
    return lost;
}

Strings changed_parameters(const Job& job) {
    Strings changes;
    for (const SavedModule& saved : job.modules)
        for (std::string& change : parameter_changes(saved, read_parameters(Root(), saved.name)))
            changes.push_back(std::move(change));
    return changes;
}

} // namespace rdma_stack
