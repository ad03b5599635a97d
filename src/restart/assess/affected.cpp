#include "restart/assess/affected.h"

namespace rdma_stack {
namespace {

const BusDevice* find_bus_device(const Stack& stack, std::string_view path) {
    for (const BusDevice& device : stack.bus)
        if (device.path == path)
            return &device;
    return nullptr;
}

// Selectors see only the host's namespace.
bool is_selected(const Strings& devices, const Adapter& adapter) {
    return adapter.netns == 0 && contains(devices, adapter.name);
}

bool is_within(const std::string& path, const std::string& top) {
    return (path + '/').starts_with(top + '/');
}

bool loses_driver(const Job& job, const std::string& path) {
    return !path.empty() && std::ranges::any_of(job.unbound, [&](const BusDevice& device) {
        return is_within(path, device.path) || std::ranges::any_of(device.functions, [&](const std::string& function) {
                   return is_within(path, function);
               });
    });
}

bool vanishes(const Job& job, const Link& link) {
    if (loses_driver(job, link.bus_device))
        return true;
    return link.kind == "ipoib" &&
           (job.reloads("ib_ipoib") || std::ranges::any_of(job.adapters, [&](const Adapter& adapter) {
                return !link.bus_device.empty() && adapter.bus_device == link.bus_device;
            }));
}

// Adds the affected links to the job, each after the affected links beneath it.
void add_affected_links(const Stack& stack, Job& job) {
    std::map<LinkId, const Link*> links;
    for (const Link& link : stack.links)
        links[link.id] = &link;
    std::map<LinkId, bool> verdicts;
    const std::function<bool(const Link&)> is_affected = [&](const Link& link) {
        if (const auto [verdict, is_new] = verdicts.emplace(link.id, false); !is_new)
            return verdict->second;
        bool affected = vanishes(job, link);
        for (const LinkId id : link.beneath)
            affected = (links.contains(id) && is_affected(*links.at(id))) || affected;
        if (affected)
            job.links.push_back(link);
        return verdicts[link.id] = affected;
    };
    for (const Link& link : stack.links)
        is_affected(link);
}

// Follows the job's modules and bus devices up to all that stands on them.
Job with_consequences(const Stack& stack, Job job, const Strings& devices) {
    const auto is_hit = [&](const Adapter& adapter) {
        const AdapterDriver driver = driver_of(stack, adapter);
        return is_selected(devices, adapter) || job.reloads(driver.module) || job.reloads("ib_core") ||
               loses_driver(job, driver.rdma_half == nullptr ? adapter.bus_device : driver.rdma_half->path);
    };
    for (const Adapter& adapter : stack.adapters)
        if (is_hit(adapter))
            job.adapters.push_back(adapter);
    add_affected_links(stack, job);
    for (const Adapter& adapter : stack.adapters)
        for (const Link& link : job.links)
            if (adapter.software_link == link.name && adapter.netns == link.id.netns &&
                !job.has_adapter(adapter.name, adapter.netns))
                job.adapters.push_back(adapter);
    return job;
}

} // namespace

Strings stack_modules(const Stack& stack) {
    return with_holders(stack.modules, {"ib_core"});
}

AdapterDriver driver_of(const Stack& stack, const Adapter& adapter) {
    const Strings members = stack_modules(stack);
    const auto in_stack = [&](const std::string& module) { return contains(members, module) ? module : ""; };
    if (adapter.is_software())
        return {in_stack(adapter.software_type == "rxe" ? "rdma_rxe" : adapter.software_type)};
    const BusDevice* function = find_bus_device(stack, adapter.bus_device);
    if (function == nullptr)
        return {};

    for (const BusDevice& child : stack.bus) {
        if (child.path.substr(0, child.path.rfind('/')) != function->path || child.driver.empty())
            continue;
        // Where the driver is built in, only the auxiliary device's name tells.
        const auto name = words(child.name(), ".");
        if (contains(members, child.module) || (name.size() == 3 && contains(words("rdma roce iwarp ib"), name[1])))
            return {in_stack(child.module), &child, function};
    }
    if (contains(members, function->module))
        return {function->module, function, function};
    // Older drivers register with their core driver directly.
    if (const auto half = stack.rdma_halves.find(function->module); half != stack.rdma_halves.end())
        return {in_stack(half->second), nullptr, function};
    if (const LoadedModule* core = find_module(stack.modules, function->module))
        for (const std::string& holder : core->holders)
            if (contains(members, holder))
                return {holder, nullptr, function};
    return {"", nullptr, function};
}

DriverModules driver_modules(const Stack& stack) {
    DriverModules drivers{stack.modules, stack.drivers};
    for (const Adapter& adapter : stack.adapters) {
        const AdapterDriver driver = driver_of(stack, adapter);
        drivers.of_devices.push_back(driver.module);
        if (driver.function != nullptr)
            drivers.of_functions.push_back(driver.function->module);
    }
    return drivers;
}

bool belongs_to_stack(const Stack& stack, const std::string& module) {
    for (const char* pattern : {"ib_*", "iw_cm", "rdma*", "*rdma", "rtrs_*", "opa_vnic", "hns_roce"})
        if (glob_matches(pattern, module))
            return true;
    const DriverModules all = driver_modules(stack);
    const Strings drivers = all.rdma_drivers();
    if (contains(drivers, module))
        return true;
    // mlx4_en and mlx5_fwctl go with their core drivers. What a driver stands on is part of it, too.
    const auto family = [](const std::string& name) { return name.substr(0, name.find('_')); };
    const Strings above = with_holders(stack.modules, {module});
    const Strings cores = all.core_drivers();
    return std::ranges::any_of(cores,
                               [&](const std::string& core) {
                                   return (family(module) == family(core) &&
                                           contains(words("en fwctl dpll"), module.substr(module.find('_') + 1))) ||
                                          contains(above, core);
                               }) ||
           contains(above, "ib_core") || overlap(above, drivers);
}

Job reload_job(const Stack& stack, Scope scope, const IsReplaced& is_replaced) {
    Job job{.scope = scope};
    for (const std::string& module : modules_in_scope(driver_modules(stack), scope, is_replaced))
        job.modules.push_back({module});
    for (const BusDevice& device : stack.bus)
        if (job.reloads(device.module))
            job.unbound.push_back(device);
    return with_consequences(stack, std::move(job), {});
}

Job rebind_job(const Stack& stack, Scope scope, const Strings& devices) {
    Job job{.scope = scope, .by_device = true};
    for (const Adapter& adapter : stack.adapters) {
        const AdapterDriver driver = driver_of(stack, adapter);
        const BusDevice* target = scope == Scope::hardware ? driver.function : driver.rdma_half;
        // A virtual function comes and goes with its physical one.
        if (is_selected(devices, adapter) && target != nullptr && !target->driver.empty() &&
            !loses_driver(job, target->path))
            job.unbound.push_back(*target);
    }
    return with_consequences(stack, std::move(job), devices);
}

} // namespace rdma_stack
