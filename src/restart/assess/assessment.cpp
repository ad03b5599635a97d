#include "restart/assess/assessment.h"

#include "base/error.h"
#include "base/retry.h"
#include "describe/describe.h"
#include "host/rdma/devices.h"
#include "host/rdma/roce_defaults.h"
#include "restart/assess/affected.h"
#include "restart/reload/units.h"
#include "restart/restore/matching.h"

namespace rdma_stack {
namespace {

std::vector<Obstacle> all_obstacles(const Root& root, const Job& job, const Survey& survey, const Uses& uses,
                                    ModuleFiles& files, const Strings& services) {
    std::vector<Obstacle> all = use_obstacles(job, survey, uses, services);
    const auto file_of = [&](const std::string& module) -> const ModuleFile& { return files.get(module); };
    for (Obstacle& obstacle : return_obstacles(job, survey, file_of, kernel_wants_signatures(root)))
        all.push_back(std::move(obstacle));
    return all;
}

// `describe` writes our own texts again. It does not see other namespaces, nor touch unmanaged devices.
void keep_foreign_descriptions(const Root& root, const Config& config, Job& job) {
    for (const Description& description : read_descriptions(root, config)) {
        for (Adapter& adapter : job.adapters) {
            if (adapter.netns != 0 || adapter.name != description.device)
                continue;
            adapter.overridden = description.reason == Reason::overridden;
            if (!adapter.overridden && description.reason != Reason::unmanaged)
                adapter.description.reset();
        }
    }
}

bool has_roce_port(NetNamespaces& namespaces, const Adapter& adapter) {
    bool found = false;
    namespaces.visit_if_there(adapter.netns, [&] {
        for (const int port : list_ports(Root(), adapter.name))
            found = found || read_protocol(Root(), adapter.name, port) == Protocol::roce;
    });
    return found;
}

Strings read_bound_units(const Job& job) {
    Strings links, units, without_systemd;
    for (const Link& link : job.links)
        if (link.id.netns == 0)
            links.push_back(link.name);
    if (!links.empty())
        attempt(without_systemd, [&] { units = Units().bound_to_links(links); });
    return units;
}

void add_details(const Root& root, const Config& config, NetNamespaces& namespaces, Job& job) {
    for (SavedModule& module : job.modules)
        module.parameters = read_parameters(root, module.name);
    keep_foreign_descriptions(root, config, job);
    if (!root.live())
        return;
    for (Adapter& adapter : job.adapters)
        if (has_roce_port(namespaces, adapter))
            adapter.roce_defaults = read_roce_defaults(adapter.name);
    for (Link& link : job.links) {
        if (link.id.netns == 0)
            link.manager = read_link_manager(link.name, link.id.index);
        namespaces.visit_if_there(link.id.netns, [&] { link.sysctls = read_changed_sysctls(link); });
    }
    job.bound_units = read_bound_units(job);
    job.entries = affected_entries(job.links, read_entries(namespaces, namespaces_of(job.links)));
}

} // namespace

Findings look(const Root& root, const Config& config, const RestartRequest& request, int caller) {
    NetNamespaces namespaces(root);
    const Survey survey = read_survey(root, namespaces);
    ModuleFiles files(root);
    Job job;
    if (request.selectors.empty()) {
        job = reload_job(survey, request.scope, [&](const std::string& module) {
            return files.get(module).build == ModuleFile::Build::other;
        });
    } else {
        // A mistyped name must not pass in silence beside a good one.
        for (const Selector& selector : request.selectors)
            if (select_devices(root, list_devices(root), {&selector, 1}).empty())
                throw Error(no_match_message(root, {&selector, 1}));
        job = rebind_job(survey, request.scope, select_devices(root, list_devices(root), request.selectors));
    }
    if (job.empty() && survey.adapters.empty())
        return {job};
    job.force = request.force;
    add_details(root, config, namespaces, job);

    // Last, to leave a job the least time to start unseen.
    const Uses uses = read_uses(root, namespaces, survey, caller);
    const Strings& services = config.restart_services.value;
    if (request.stop_services)
        job.units = stoppable_units(job, survey, uses, services);
    if (root.live() && !job.units.empty())
        job.units = Units().with_companions(job.units);
    for (const StorageUse* use : affected_storage(job, survey, uses))
        job.storage.push_back(use->storage.name);
    std::vector<Obstacle> obstacles = all_obstacles(root, job, survey, uses, files, services);
    std::erase_if(job.adapters, [](const Adapter& adapter) { return adapter.is_sub_device; });
    return {std::move(job), std::move(obstacles)};
}

std::vector<Obstacle> look_again(const Job& job, int caller) {
    const Root root;
    NetNamespaces namespaces(root);
    const Survey survey = read_survey(root, namespaces);
    // The job's devices and links as they are now: some are gone, and some are back under other names.
    Job now = job;
    now.adapters.clear();
    now.links.clear();
    for (const Adapter& saved : job.adapters)
        if (const Adapter* adapter = match_adapter(saved, job.adapters, survey.adapters))
            now.adapters.push_back(*adapter);
    for (const auto& [saved, link] : match_links(job.links, survey.links))
        now.links.push_back(*link);
    ModuleFiles files(root);
    return all_obstacles(root, now, survey, read_uses(root, namespaces, survey, caller), files, {});
}

std::vector<Obstacle> blocking(std::vector<Obstacle> obstacles, bool force) {
    std::erase_if(obstacles, [&](const Obstacle& obstacle) { return force && obstacle.forceable; });
    return obstacles;
}

} // namespace rdma_stack
