#include "restart/assess/affected.h"

#include <set>

namespace rdma_stack {
namespace {

const BusDevice* find_bus_device(const Survey& survey, std::string_view path) {
    for (const BusDevice& device : survey.bus)
        if (device.path == path)
            return &device;
    return nullptr;
}

std::string_view parent_path(std::string_view path) {
    return path.substr(0, path.rfind('/'));
}

bool is_within(const std::string& path, const std::string& top) {
    return (path + '/').starts_with(top + '/');
}

void add_after_holders(const std::vector<LoadedModule>& loaded, const std::string& name, Strings& seen,
                       Strings& order) {
    const LoadedModule* module = find_module(loaded, name);
    if (module == nullptr || contains(seen, name))
        return;
    seen.push_back(name);
    for (const LoadedModule& other : loaded)
        if (contains(module->holders, other.name))
            add_after_holders(loaded, other.name, seen, order);
    order.push_back(name);
}

Strings rdma_drivers(const Survey& survey) {
    Strings drivers;
    for (const std::string& module : stack_modules(survey))
        if (contains(survey.drivers, module) || module == "rdma_rxe" || module == "siw")
            drivers.push_back(module);
    for (const Adapter& adapter : survey.adapters)
        drivers.push_back(driver_of(survey, adapter).module);
    return drivers;
}

// The drivers of the functions that have an RDMA half, whether or not that came up.
Strings core_drivers(const Survey& survey) {
    Strings cores;
    for (const Adapter& adapter : survey.adapters)
        if (const BusDevice* function = find_bus_device(survey, adapter.bus_device))
            cores.push_back(function->module);
    Strings drivers = rdma_drivers(survey);
    // It holds both ice and i40e, whose cards may be plain Ethernet, such as the management port.
    std::erase(drivers, "irdma");
    for (const LoadedModule& module : survey.modules)
        if (contains(survey.drivers, module.name) &&
            std::any_of(module.holders.begin(), module.holders.end(),
                        [&](const std::string& holder) { return contains(drivers, holder); }))
            cores.push_back(module.name);
    return cores;
}

// A vendor's drivers come with helpers such as mlx_compat. After an upgrade those must go too.
Strings with_replaced_helpers(const Survey& survey, Strings modules, const IsReplaced& is_replaced) {
    for (const LoadedModule& helper : survey.modules) {
        const bool only_ours = !helper.holders.empty() && std::cmp_equal(helper.references, helper.holders.size()) &&
                               std::all_of(helper.holders.begin(), helper.holders.end(),
                                           [&](const std::string& holder) { return contains(modules, holder); });
        if (only_ours && !contains(modules, helper.name) && is_replaced(helper.name))
            modules.push_back(helper.name);
    }
    return modules;
}

bool loses_driver(const Job& job, const std::string& path) {
    return !path.empty() && std::any_of(job.unbound.begin(), job.unbound.end(), [&](const BusDevice& device) {
        return is_within(path, device.path) ||
               std::any_of(device.functions.begin(), device.functions.end(),
                           [&](const std::string& function) { return is_within(path, function); });
    });
}

bool vanishes(const Job& job, const Link& link) {
    if (loses_driver(job, link.bus_device))
        return true;
    return link.kind == "ipoib" && (job.reloads("ib_ipoib") ||
                                    std::any_of(job.adapters.begin(), job.adapters.end(), [&](const Adapter& adapter) {
                                        return !link.bus_device.empty() && adapter.bus_device == link.bus_device;
                                    }));
}

// Whether it is affected. If so it is in the job by now, after the affected links beneath it.
bool add_if_affected(const Survey& survey, const Link& link, Job& job, std::set<LinkId>& seen) {
    if (!seen.insert(link.id).second)
        return find_link(job.links, link.id) != nullptr;
    bool affected = vanishes(job, link);
    for (const LinkId id : link.beneath)
        if (const Link* lower = find_link(survey.links, id))
            affected = add_if_affected(survey, *lower, job, seen) || affected;
    if (affected)
        job.links.push_back(link);
    return affected;
}

// Follows the job's modules and bus devices up to all that stands on them.
Job with_consequences(const Survey& survey, Job job, const Strings& devices) {
    const auto is_hit = [&](const Adapter& adapter) {
        const AdapterDriver driver = driver_of(survey, adapter);
        return contains(devices, adapter.name) || job.reloads(driver.module) || job.reloads("ib_core") ||
               loses_driver(job, driver.rdma_half == nullptr ? adapter.bus_device : driver.rdma_half->path);
    };
    for (const Adapter& adapter : survey.adapters)
        if (is_hit(adapter))
            job.adapters.push_back(adapter);
    std::set<LinkId> seen;
    for (const Link& link : survey.links)
        add_if_affected(survey, link, job, seen);
    for (const Adapter& adapter : survey.adapters)
        for (const Link& link : job.links)
            if (adapter.software_link == link.name && adapter.netns == link.id.netns && !job.has_adapter(adapter.name))
                job.adapters.push_back(adapter);
    return job;
}

} // namespace

Strings with_holders(const std::vector<LoadedModule>& loaded, const Strings& modules) {
    Strings seen, order;
    for (const LoadedModule& module : loaded)
        if (contains(modules, module.name))
            add_after_holders(loaded, module.name, seen, order);
    return order;
}

Strings stack_modules(const Survey& survey) {
    return with_holders(survey.modules, {"ib_core"});
}

AdapterDriver driver_of(const Survey& survey, const Adapter& adapter) {
    const Strings stack = stack_modules(survey);
    const auto in_stack = [&](const std::string& module) { return contains(stack, module) ? module : ""; };
    if (adapter.is_software())
        return {in_stack(adapter.software_type == "rxe" ? "rdma_rxe" : adapter.software_type)};
    const BusDevice* function = find_bus_device(survey, adapter.bus_device);
    if (function == nullptr)
        return {};

    for (const BusDevice& child : survey.bus) {
        if (parent_path(child.path) != function->path || child.driver.empty())
            continue;
        // Where the driver is built in, only the auxiliary device's name tells.
        const auto name = words(child.name(), ".");
        if (contains(stack, child.module) || (name.size() == 3 && contains(words("rdma roce iwarp ib"), name[1])))
            return {in_stack(child.module), &child, function};
    }
    if (contains(stack, function->module))
        return {function->module, function, function};
    // Older drivers register with their core driver directly.
    if (const auto half = survey.rdma_halves.find(function->module); half != survey.rdma_halves.end())
        return {in_stack(half->second), nullptr, function};
    if (const LoadedModule* core = find_module(survey.modules, function->module))
        for (const std::string& holder : core->holders)
            if (contains(stack, holder))
                return {holder, nullptr, function};
    return {"", nullptr, function};
}

Strings modules_in_scope(const Survey& survey, Scope scope, const IsReplaced& is_replaced) {
    if (scope != Scope::hardware)
        return scope == Scope::driver ? with_holders(survey.modules, rdma_drivers(survey)) : stack_modules(survey);
    Strings bottom = core_drivers(survey);
    bottom.emplace_back("ib_core");
    return with_holders(survey.modules,
                        with_replaced_helpers(survey, with_holders(survey.modules, bottom), is_replaced));
}

bool belongs_to_stack(const Survey& survey, const std::string& module) {
    for (const char* pattern : {"ib_*", "iw_cm", "rdma*", "*rdma", "rtrs_*", "opa_vnic", "hns_roce"})
        if (glob_matches(pattern, module))
            return true;
    if (contains(rdma_drivers(survey), module))
        return true;
    // mlx4_en and mlx5_fwctl go with their core drivers. What a driver stands on is part of it, too.
    const auto family = [](const std::string& name) { return name.substr(0, name.find('_')); };
    const Strings above = with_holders(survey.modules, {module});
    const Strings cores = core_drivers(survey), drivers = rdma_drivers(survey);
    return std::any_of(cores.begin(), cores.end(),
                       [&](const std::string& core) {
                           return (family(module) == family(core) &&
                                   contains(words("en fwctl dpll"), module.substr(module.find('_') + 1))) ||
                                  contains(above, core);
                       }) ||
           contains(above, "ib_core") ||
           std::find_first_of(above.begin(), above.end(), drivers.begin(), drivers.end()) != above.end();
}

Job reload_job(const Survey& survey, Scope scope, const IsReplaced& is_replaced) {
    Job job{.scope = scope};
    for (const std::string& module : modules_in_scope(survey, scope, is_replaced))
        job.modules.push_back({module});
    for (const BusDevice& device : survey.bus)
        if (job.reloads(device.module))
            job.unbound.push_back(device);
    return with_consequences(survey, std::move(job), {});
}

Job rebind_job(const Survey& survey, Scope scope, const Strings& devices) {
    Job job{.scope = scope, .by_device = true};
    for (const Adapter& adapter : survey.adapters) {
        const AdapterDriver driver = driver_of(survey, adapter);
        const BusDevice* target = scope == Scope::hardware ? driver.function : driver.rdma_half;
        // A virtual function comes and goes with its physical one.
        if (contains(devices, adapter.name) && target != nullptr && !target->driver.empty() &&
            !loses_driver(job, target->path))
            job.unbound.push_back(*target);
    }
    return with_consequences(survey, std::move(job), devices);
}

std::vector<PlacedEntry> affected_entries(const std::vector<Link>& links, const std::vector<PlacedEntry>& entries) {
    const auto is_on_links = [&](const PlacedEntry& placed) {
        const std::vector<int> indexes = links_of(placed.entry);
        return std::any_of(indexes.begin(), indexes.end(), [&](int index) {
            return find_link(links, {placed.netns, index}) != nullptr;
        });
    };
    // A route over any link goes when the address that is its source does.
    std::set<std::pair<NamespaceId, std::string>> sources;
    for (const PlacedEntry& placed : entries)
        if (placed.entry.kind == NetEntry::Kind::address && is_on_links(placed))
            sources.emplace(placed.netns, local_address(placed.entry));
    std::vector<PlacedEntry> affected;
    for (const PlacedEntry& placed : entries)
        if (needs_restoring(placed.entry) &&
            (is_on_links(placed) || (placed.entry.kind == NetEntry::Kind::route &&
                                     sources.contains({placed.netns, local_address(placed.entry)}))))
            affected.push_back(placed);
    return affected;
}

} // namespace rdma_stack
