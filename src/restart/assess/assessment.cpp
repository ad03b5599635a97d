#include "restart/assess/assessment.h"

#include "base/error.h"
#include "host/rdma/devices.h"
#include "restart/access/units.h"
#include "restart/assess/affected.h"
#include "restart/capture/capture.h"
#include "restart/plan/journal.h"
#include "restart/restore/matching.h"

namespace rdma_stack {
namespace {

std::vector<Obstacle> all_obstacles(const Root& root, const Job& job, const Stack& stack, const Uses& uses,
                                    ModuleFiles& files, const Strings& services) {
    std::vector<Obstacle> all = use_obstacles(job, stack, uses, services);
    const auto file_of = [&](const std::string& module) -> const ModuleFile& { return files.get(module); };
    std::ranges::move(return_obstacles(job, stack, file_of, kernel_wants_signatures(root)), std::back_inserter(all));
    return all;
}

// The kernel takes any bytes for a device's name.
std::vector<Obstacle> name_obstacles(const Job& job) {
    std::vector<Obstacle> all;
    for (const Adapter& adapter : job.adapters)
        if (!is_plain_name(adapter.name))
            all.push_back({"device-name",
                           cat("the device ", quote(adapter.name), " has a line break or a slash in its name"),
                           "give it another name with rdma dev set"});
    return all;
}

} // namespace

Assessment assess(const Root& root, const Config& config, const RestartRequest& request, int caller) {
    NetNamespaces namespaces(root);
    namespaces.search_everywhere();
    const Stack stack = read_stack(namespaces);
    ModuleFiles files(root);
    Job job;
    if (request.selectors.empty()) {
        job = reload_job(stack, request.scope, [&](const std::string& module) {
            return files.get(module).build == ModuleFile::Build::other || contains(request.outdated_modules, module);
        });
    } else {
        // A mistyped name must not pass in silence beside a good one.
        for (const Selector& selector : request.selectors)
            if (select_devices(root, list_devices(root), {&selector, 1}).empty())
                throw Error(no_match_message(root, {&selector, 1}));
        job = rebind_job(stack, request.scope, select_devices(root, list_devices(root), request.selectors));
    }
    if (job.empty() && stack.adapters.empty())
        return {job};
    if (std::vector<Obstacle> names = name_obstacles(job); !names.empty())
        return {{.scope = job.scope}, std::move(names)};
    job.force = request.force;
    std::vector<Obstacle> unrestorable;
    for (const std::string& unknown : capture(config, namespaces, job))
        unrestorable.push_back({"cannot-restore", "cannot find " + unknown, "go past this, and check them afterwards"});
    std::ranges::move(restore_obstacles(job, stack, namespaces), std::back_inserter(unrestorable));

    // Last, to leave a job the least time to start unseen.
    const Uses uses = read_uses(namespaces, stack, job, caller);
    const Strings& services = config.restart_services.value;
    if (request.stop_services)
        job.units = stoppable_units(job, stack, uses, services);
    if (root.live() && !job.units.empty())
        job.units = Units().with_companions(job.units);
    for (const StorageUse* use : affected_storage(job, stack, uses))
        job.storage.push_back(use->storage.name);
    std::vector<Obstacle> obstacles = all_obstacles(root, job, stack, uses, files, services);
    std::ranges::move(unrestorable, std::back_inserter(obstacles));
    std::erase_if(job.adapters, [](const Adapter& adapter) { return adapter.is_sub_device; });
    return {std::move(job), std::move(obstacles)};
}

std::vector<Obstacle> assess_again(const Root& root, const Job& job, int caller) {
    NetNamespaces namespaces(root);
    namespaces.search_everywhere();
    const Stack stack = read_stack(namespaces);
    // The job's devices and links as they are now: some are gone, and some are back under other names.
    Job now = job;
    now.adapters.clear();
    now.links.clear();
    for (const Adapter& saved : job.adapters)
        if (const Adapter* adapter = match_adapter(saved, job.adapters, stack.adapters))
            now.adapters.push_back(*adapter);
    for (const auto& [saved, link] : match_links(job.links, stack.links))
        now.links.push_back(*link);
    ModuleFiles files(root);
    std::vector<Obstacle> obstacles =
        all_obstacles(root, now, stack, read_uses(namespaces, stack, job, caller), files, {});
    for (const Link& link : stack.links)
        if (link.lower && find_link(now.links, link.lower) != nullptr && find_link(now.links, link.id) == nullptr)
            obstacles.push_back(
                {"cannot-restore",
                 cat("the link ", link.name, namespaces.suffix(link.id.netns), " was made after the restart began"),
                 "delete it, or use --rollback and begin again"});
    return obstacles;
}

std::vector<Obstacle> blocking(std::vector<Obstacle> obstacles, const Force& force) {
    std::erase_if(obstacles, [&](const Obstacle& obstacle) { return obstacle.gives_way_to(force); });
    return obstacles;
}

} // namespace rdma_stack
